# The `mednet` command, for the scheduler and the API. The defaults give a CPU image; docker-compose.gpu.yml builds one for CUDA.
FROM python:3.12-slim AS build
# torch-sparse has wheels only on PyG's own index, and only for some releases of torch.
ARG TORCH=2.8.0
ARG ACCELERATOR=cpu
ARG EXTRAS=
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/mednet/bin:$PATH
RUN python -m venv /opt/mednet \
 && pip install "torch==${TORCH}" --index-url "https://download.pytorch.org/whl/${ACCELERATOR}"
COPY . /source
RUN pip install "/source${EXTRAS:+[${EXTRAS}]}" "torch==${TORCH}" \
    --only-binary torch-sparse,torch-scatter \
    --find-links "https://data.pyg.org/whl/torch-${TORCH}+${ACCELERATOR}.html"

FROM python:3.12-slim
RUN useradd --system --uid 10001 --create-home --skel /dev/null --home-dir /var/lib/mednet mednet
COPY --from=build /opt/mednet /opt/mednet
# The kernel is compiled for the processor that it runs on, so not here. Its cache stays out of the home.
ENV PATH=/opt/mednet/bin:$PATH MEDNET_HOME=/var/lib/mednet NUMBA_CACHE_DIR=/tmp/numba HF_XET_CACHE=/tmp/xet
USER mednet
WORKDIR /var/lib/mednet
EXPOSE 8000 9464
ENTRYPOINT ["mednet"]
CMD ["schedule"]
