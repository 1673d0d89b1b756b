"""Self-signed certificates for `moorline app --lan`.

No authority vouches for them, so the user compares the fingerprint that the browser shows with the printed one.
"""

import ipaddress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from moorline.base.errors import Refused
from moorline.base.files import write_atomically

_LIFETIME = timedelta(days=365)
_RENEW_WITHIN = timedelta(days=30)
_CLOCK_SKEW = timedelta(days=1)  # The other device's clock may be behind this one's.


def certificate_for(address: str, folder: Path) -> Path:
    """Return a PEM file in `folder` with a certificate for `address` and its private key.

    An earlier certificate is reused while it is valid, so that a device has to accept it only once.
    """
    name = _subject_name(address)
    for path in sorted(folder.glob("*.pem")):
        try:
            certificate = x509.load_pem_x509_certificate(path.read_bytes())
            serialization.load_pem_private_key(path.read_bytes(), password=None)
        except ValueError:
            continue  # The file is damaged, and a new one takes its place.
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        if name in names and certificate.not_valid_after_utc > datetime.now(UTC) + _RENEW_WITHIN:
            return path
    return _generate(name, folder)


def fingerprint_of(path: Path) -> str:
    """Return the SHA-256 fingerprint of the first certificate in a PEM file, as browsers show it."""
    certificate = x509.load_pem_x509_certificate(path.read_bytes())
    return certificate.fingerprint(hashes.SHA256()).hex(":").upper()


def _subject_name(address: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(address))
    except ValueError:
        pass
    try:
        return x509.DNSName(address)
    except ValueError:
        raise Refused(f"{address!r} is not a host name. Give an IPv4 address, or a name in ASCII.") from None


def _generate(name: x509.GeneralName, folder: Path) -> Path:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string("CN=Moorline app")
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(x509.SubjectAlternativeName([name]), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        # A device that trusts this certificate must not thereby trust others that its key signs.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private_key = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    # Each certificate has its own file, so a running server's file is never replaced.
    path = folder / f"{certificate.serial_number:x}.pem"
    write_atomically(path, certificate.public_bytes(pem) + private_key, mode=0o600)
    return path
