"""docs/files.md"""

from culture.protocol.files import files_in
from tests.fuzz.limits.trying import MIB, limit
from tests.server.case import batch
from tests.server.files.case import FilesCase, link


class Files(FilesCase):
    @limit(50 * MIB, "file_bytes", far=1000)
    def file_bytes(self, size):
        upload = self.begin({"Content-Length": size})
        for _ in range(size // (MIB // 4)):
            if upload.code:
                break
            upload.send(bytes(MIB // 4))
        return None if upload.code == 201 else upload.body.decode()

    @limit(16, "Too many uploads", far=2)
    def uploads_at_once(self, size):
        uploads = [self.begin({"Content-Length": 9}) for _ in range(size)]
        return next((each.body.decode() for each in uploads if each.code), None)

    @limit(10, "cut to 10", far=2)
    def files_in_a_message(self, size):
        links = [link(self.upload()) for _ in range(size)]
        carried = files_in(self.ann.ask(*batch("#open", links))[0].tags)
        return f"cut to {len(carried)}" if len(carried) != size else None
