"""A throwaway certificate authority, for testing TLS."""

from datetime import UTC, datetime, timedelta
from ipaddress import IPv4Address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa

PEM = serialization.Encoding.PEM


class Authority:
    """Writes its own certificate to `path`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._key = _new_key()
        self._name = _name(f"lalian tests {path.stem}")
        path.write_bytes(self._sign(self._name, self._key, x509.BasicConstraints(ca=True, path_length=None)))

    def issue(self, address: str, certificate: Path, key: Path) -> None:
        """Writes a server's certificate, good for this IP address and no host name, and its key."""
        server_key = _new_key()
        names = x509.SubjectAlternativeName([x509.IPAddress(IPv4Address(address))])
        certificate.write_bytes(self._sign(_name("lalian tests server"), server_key, names))
        key.write_bytes(server_key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))

    def _sign(self, subject: x509.Name, key: rsa.RSAPrivateKey, extension: x509.ExtensionType) -> bytes:
        now = datetime.now(UTC)
        return (
            x509.CertificateBuilder()
            .issuer_name(self._name)
            .subject_name(subject)
            .public_key(key.public_key())
            .serial_number(x509.random_serial_number())
            # Some tests set the clock back.
            .not_valid_before(datetime(2026, 1, 1, tzinfo=UTC))
            .not_valid_after(now + timedelta(days=7))
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
            .public_bytes(PEM)
        )


def _new_key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])
