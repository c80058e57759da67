"""A certificate authority for test origins."""

import datetime
import ipaddress
import itertools
import ssl

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM
LOOPBACK_NAMES = ("localhost", "::1", *(f"127.0.0.{n}" for n in range(1, 10)))
DAY = datetime.timedelta(days=1)


def _subject(name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])


def _alternative_name(name):
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)


def _usage(signs_certificates):
    return x509.KeyUsage(
        digital_signature=True, key_cert_sign=signs_certificates, crl_sign=False,
        content_commitment=False, key_encipherment=False, data_encipherment=False,
        key_agreement=False, encipher_only=False, decipher_only=False)


class Authority:
    """`pem` is the path of the root, for weir's `upstream-ca`; `key` is that of its key."""

    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder = folder
        self._serials = itertools.count()
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.pem, self.key = self._sign("root", self._key, days=30, names=None)

    def issue(self, names=LOOPBACK_NAMES, days=30):
        """Returns the paths of a leaf and its key. With negative `days` it has expired."""
        key = ec.generate_private_key(ec.SECP256R1())
        return self._sign(f"leaf{next(self._serials)}", key, days, names)

    def server_context(self, names=LOOPBACK_NAMES, days=30):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(names, days))
        return context

    def _sign(self, name, key, days, names):
        today = datetime.datetime.now(datetime.timezone.utc)
        is_root = names is None
        common_name = "test root" if is_root else names[0][:64]
        builder = (
            x509.CertificateBuilder(
                _subject("test root"), _subject(common_name), key.public_key(),
                x509.random_serial_number(), today - 30 * DAY, today + days * DAY)
            .add_extension(x509.BasicConstraints(is_root, None), critical=True)
            .add_extension(_usage(is_root), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()), False))
        if not is_root:
            builder = builder.add_extension(
                x509.SubjectAlternativeName([_alternative_name(n) for n in names]), False)
        paths = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        paths[0].write_bytes(builder.sign(self._key, hashes.SHA256()).public_bytes(PEM))
        paths[1].write_bytes(key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        return paths
