# Trains on NVIDIA GPUs, with the NVIDIA Container Toolkit on the host. It has not run on a GPU.
#   docker compose -f docker-compose.yml -f docker-compose.gpu.yml up --build --detach
x-build: &build
  context: .
  args: {ACCELERATOR: cu128, EXTRAS: sparse}

services:
  migrate:
    build: *build

  api:
    build: *build
    environment:
      MEDNET_DEVICE: cpu

  scheduler:
    build: *build
    environment:
      MEDNET_DEVICE: cuda
    shm_size: 2gb
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
