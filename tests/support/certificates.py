"""A certificate authority for tests, and what it issues as PEM files."""

import trustme


class Authority:
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._authority = folder, trustme.CA()
        self.file = folder / "authority.pem"
        self._authority.cert_pem.write_to_path(self.file)

    def issue(self, name, host="127.0.0.1", **more):
        """A `tls` table of the settings."""
        issued = self._authority.issue_cert(host, **more)
        certificate, key = self._folder / f"{name}.pem", self._folder / f"{name}.key"
        issued.cert_chain_pems[0].write_to_path(certificate)
        issued.private_key_pem.write_to_path(key)
        return {"certificate": str(certificate), "key": str(key), "authorities": str(self.file)}
