"""Names a bad TLS file, which gRPC and Triton Server report as something else."""

import os
import ssl

from utterly_runtime.errors import InputError

PemFile = str | os.PathLike[str]


def check_pem(*, ca: PemFile | None, certificate: PemFile | None, key: PemFile | None) -> None:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        if ca:
            context.load_verify_locations(ca)
    except OSError as error:
        raise InputError(f"{ca} is not a PEM certificate: {error.strerror}") from None
    try:
        if certificate:
            context.load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"{certificate} and {key} are not a PEM certificate and its unencrypted key: "
            f"{error.strerror}"
        ) from None
