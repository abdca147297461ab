"""Postgres, Java and Neo4j, downloaded once into a cache that every home shares."""

import asyncio
import logging
import os
import shutil
import ssl
import stat
import subprocess
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from ..errors import SiteError

log = logging.getLogger(__name__)

SYSTEM_CACHE = Path("/var/cache/mednet")
POM = Path(__file__).with_name("pom.xml")


def postgres_bin() -> Path:
    return _once("postgresql-17", lambda folder: _install_conda(folder, "postgresql=17")) / "bin"


def java_home() -> Path:
    return _once("openjdk-21", lambda folder: _install_conda(folder, "openjdk=21", "maven=3")) / "lib/jvm"


def neo4j_jars() -> Path:
    return _once("neo4j-5.26.30", _fetch_jars) / "lib"


def cache_folder() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().resolve() / "mednet"
    # Under root, Postgres runs as another user, who must be able to reach its programs.
    closed = any(not folder.stat().st_mode & stat.S_IXOTH for folder in cache.parents if folder.exists())
    return SYSTEM_CACHE if os.geteuid() == 0 and closed else cache


def _once(name: str, download: Callable[[Path], None]) -> Path:
    """A folder counts only once it is marked complete; what was downloaded for it before is kept."""
    folder = cache_folder() / name
    complete = folder / ".complete"
    if complete.exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / f"{name}.lock"):
        if not complete.exists():
            log.info("Downloading %s into %s (only this once)", name, folder.parent)
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            download(folder)
            complete.touch()
    return folder


def _install_conda(prefix: Path, *packages: str) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    async def fetch() -> None:
        gateway = Gateway(cache_dir=downloads / "repodata")
        records = await solve(["conda-forge"], packages, gateway, virtual_packages=VirtualPackage.detect())
        await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)

    downloads = prefix.parent / "downloads" / prefix.name
    try:
        asyncio.run(fetch())
    except Exception as error:  # rattler's errors have no common class
        raise _download_failed(f"{packages[0]} from conda-forge", str(error)) from error


def _fetch_jars(folder: Path) -> None:
    java, repository = java_home(), folder.parent / "downloads" / "maven"
    shutil.copy(POM, folder)
    (folder / "trusted.p12").write_bytes(_java_truststore())
    trust = "-Djavax.net.ssl.trustStore=trusted.p12 -Djavax.net.ssl.trustStorePassword=public"
    options = f"-XX:TieredStopAtLevel=1 {trust} {os.environ.get('MAVEN_OPTS', '')}"
    command = [java.parents[1] / "bin/mvn", "--batch-mode", "--quiet", "--strict-checksums", "-U"]
    command += [f"-Dmaven.repo.local={repository}", "-DincludeScope=runtime", "-DoutputDirectory=lib"]
    maven = subprocess.run(
        [*command, "dependency:copy-dependencies"],
        cwd=folder,
        env={**os.environ, "JAVA_HOME": str(java), "MAVEN_OPTS": options},
        capture_output=True,
        text=True,
    )
    if maven.returncode:
        raise _download_failed("Neo4j from Maven Central", maven.stdout or maven.stderr)
    shutil.rmtree(repository)


def _java_truststore() -> bytes:
    """conda-forge's Java ignores the system's certificates, and so would fail behind a company's proxy."""
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import BestAvailableEncryption, pkcs12

    entries = []
    for number, der in enumerate(ssl.create_default_context().get_ca_certs(binary_form=True)):
        # A few old roots break RFC 5280, and cryptography warns of them or refuses them.
        with warnings.catch_warnings(action="ignore"), suppress(ValueError):
            entries.append(pkcs12.PKCS12Certificate(x509.load_der_x509_certificate(der), b"%d" % number))
    return pkcs12.serialize_java_truststore(entries, BestAvailableEncryption(b"public"))


def _download_failed(what: str, output: str) -> SiteError:
    cause = output.strip().partition("\n")[0][:300]
    return SiteError(f"Could not download {what} ({cause}); check the network and run `mednet up` again.")
