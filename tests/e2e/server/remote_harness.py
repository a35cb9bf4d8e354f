"""A team's server with TLS, and a laptop, in a network namespace with an /etc of its own."""
import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from harness import write
from net_harness import NAMES, SITE, NetTest, mount_over

HOST = NAMES[0]
PORT = 8470
URL = f"https://{HOST}:{PORT}"


class Certificate:
    """An authority if it has no hosts. `days` are the ends of its life, counted from now."""

    def __init__(self, issuer=None, hosts=(), days=(-1, 1), purposes=()):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.serial = x509.random_serial_number()
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, str(self.serial))])
        issuer = issuer or self
        now = datetime.datetime.now(datetime.timezone.utc)
        start, end = (now + datetime.timedelta(days=day) for day in days)
        builder = x509.CertificateBuilder(
            issuer.name, self.name, self.key.public_key(), self.serial, start, end
        ).add_extension(x509.BasicConstraints(not hosts, None), True)
        if hosts:
            names = [x509.DNSName(host) if isinstance(host, str) else x509.IPAddress(host)
                     for host in hosts]
            builder = builder.add_extension(x509.SubjectAlternativeName(names), False)
        if purposes:
            builder = builder.add_extension(x509.ExtendedKeyUsage(purposes), False)
        pem = serialization.Encoding.PEM
        self.pem = builder.sign(issuer.key, hashes.SHA256()).public_bytes(pem).decode()
        self.key_pem = self.key.private_bytes(
            pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        ).decode()


class RemoteTest(NetTest):
    """`self.admin` is the server's admin token. The laptop has no server and trusts nobody."""

    ETC = ("passwd", "group", "ld.so.cache")  # what it has of the host's

    def setUp(self):
        super().setUp()
        self.etc = self.scratch / "etc"
        self.execute("cp", "-RH", *self.ETC, self.etc, cwd="/etc")
        self.system_trust = write(self.etc / "ssl/certs/ca-certificates.crt", Certificate().pem)
        mount_over("/etc", self.etc)

        self.authority = Certificate()
        self.intermediate = Certificate(self.authority)
        self.ca_file = write(self.scratch / "ca.pem", self.authority.pem)
        self.chain_file, self.key_file = self.scratch / "chain.pem", self.scratch / "key.pem"
        self.issue()
        self.server_home = self.scratch / "server"
        self.start_writd()
        self.admin = (self.server_home / "admin.token").read_text().strip()
        self.remote = {"WRIT_URL": URL, "WRIT_CA_FILE": str(self.ca_file)}

    def put(self, path, text):
        write(self.scratch / "draft", text).rename(path)

    def issue(self, **options):
        hosts = [HOST, ipaddress.ip_address(SITE), ipaddress.ip_address("::1")]
        leaf = Certificate(self.intermediate, hosts, **options)
        self.put(self.chain_file, leaf.pem + self.intermediate.pem)
        self.put(self.key_file, leaf.key_pem)
        return leaf

    def writd_command(self, *flags):
        return ("writd", "--listen", f"[::]:{PORT}", "--tls-cert", self.chain_file,
                "--tls-key", self.key_file, *flags)

    def start_writd(self, *flags):
        self.server = self.spawn(*self.writd_command(*flags),
                                 env={"WRIT_HOME": str(self.server_home)})
        self.addCleanup(self.stop_writd, self.server)
        self.assertIn(f"https://[::]:{PORT}", self.read_line(self.server.stderr))

    def stop_writd(self, server):
        if server.returncode is None:
            server.terminate()
            self.finish(server)

    def as_admin(self, *words, **options):
        return self.writ(*words, token=self.admin,
                         env={"WRIT_URL": f"unix:{self.server_home}/writd.sock"}, **options)

    def person(self, *flags):
        return self.as_admin("token", "mint", "dev", "--any-repo", "--allow", "delegate:*",
                             *flags).stdout.strip()
