"""The peers insist on Microsoft's host names, so they run where those names can only mean this machine."""

import datetime
import os
import socket
import ssl
import subprocess
import sys

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOSTS = ["dev.azure.com", "vssps.dev.azure.com", "vsrm.dev.azure.com", "almsearch.dev.azure.com", "graph.microsoft.com"]


def enter_namespace(module):
    """Run `module` again with no network but loopback. Returns only in that second run."""
    if "--inside" not in sys.argv:
        command = ["unshare", "--map-root-user", "--net", "--mount", sys.executable, "-m", module]
        sys.exit(subprocess.call([*command, *sys.argv[1:], "--inside"]))
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "This is not a loopback-only namespace."
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


def impersonate_microsoft(server, folder):
    """Put TLS on the sandbox's server, point the names at it, and return the variables that make clients trust it."""
    (folder / "hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()} {' '.join(HOSTS)}\n")
    subprocess.run(["mount", "--bind", folder / "hosts", "/etc/hosts"], check=True)
    authority_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
    authority = _certificate("Throw-away CA", authority_key, authority_key, x509.BasicConstraints(True, None))
    own = _certificate(HOSTS[0], key, authority_key, x509.SubjectAlternativeName(map(x509.DNSName, HOSTS)))
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (folder / "ca.pem").write_bytes(authority)
    (folder / "server.pem").write_bytes(own + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    trust = dict.fromkeys(("NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"), str(folder / "ca.pem"))
    return {**trust, "HOME": str(folder), "PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


def _certificate(subject, key, signer, extension):
    def name(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(
        name("Throw-away CA"), name(subject), key.public_key(), x509.random_serial_number(), now - day, now + day
    )
    return (
        builder.add_extension(extension, False).sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
    )
