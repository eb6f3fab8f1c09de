"""What each request of an agent's file tools does."""

import io
from typing import assert_never

from cowfs.review.tools import arranging, looking, scanning, writing
from cowfs.review.workspace import Workspace
from cowfs.service import messages
from cowfs.service.verbs import Call, Reply


def perform(workspace: Workspace, request: messages.AnyTool, call: Call) -> Reply:
    path, umask = request.path, request.umask if isinstance(request, messages.Alter) else 0
    with workspace.reaching(call.pid, umask) as reach:
        match request:
            case messages.Read():
                data = looking.read(reach, path, request.offset, request.length)
                info = looking.describe(reach, path, follow=True) if request.versioned else None
                return Reply(info, io.BytesIO(data))
            case messages.Stat():
                return Reply(looking.describe(reach, path, follow=request.follow))
            case messages.List():
                return Reply(looking.listing(reach, path))
            case messages.Scan():
                out = io.BytesIO()
                wanted = scanning.Wanted(request.globs, request.type, request.ignored)
                contents = out if request.contents else None
                return Reply(scanning.page(reach, path, wanted, request.after, contents), out)
            case messages.Write():
                data, version = call.payload, request.version
                return Reply(writing.write(reach, path, data, version, exclusive=request.exclusive))
            case messages.Edit():
                old, new = call.payload[: request.length], call.payload[request.length :]
                version, everywhere = request.version, request.everywhere
                return Reply(writing.edit(reach, path, old, new, version, everywhere=everywhere))
            case messages.MakeDirectory():
                return Reply(arranging.make_directory(reach, path))
            case messages.Remove():
                return Reply(arranging.remove(reach, path, recursive=request.recursive))
            case messages.Rename():
                return Reply(arranging.rename(reach, path, request.to, overwrite=request.overwrite))
            case _:
                assert_never(request)
