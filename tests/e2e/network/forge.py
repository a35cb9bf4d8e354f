"""Git's own HTTP backend on loopback, behind a password."""
import base64
import subprocess

from upstream import KEY, start_upstream

PASSWORD = base64.b64encode(f"x-access-token:{KEY}".encode()).decode()


def start_forge(test, root, upstream=None):
    """Serves the repositories in `root`, with the git on the test's PATH."""
    def answer(handler):
        if handler.headers["Authorization"] != f"Basic {PASSWORD}":
            given = f"no such key: {handler.headers['Authorization']}\n"
            handler.reply(given.encode(), 401, [("Content-Type", "text/plain")])
            return
        path, _, query = handler.path.partition("?")
        env = {f"HTTP_{name.upper().replace('-', '_')}": value
               for name, value in handler.headers.items()}
        env.update(test.env, GIT_PROJECT_ROOT=str(root), GIT_HTTP_EXPORT_ALL="1", PATH_INFO=path,
                   QUERY_STRING=query, REQUEST_METHOD=handler.command, REMOTE_USER="writ",
                   CONTENT_TYPE=handler.headers["Content-Type"] or "",
                   CONTENT_LENGTH=str(len(handler.body)))
        output = subprocess.run(["git", "http-backend"], input=handler.body, env=env,
                                capture_output=True).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().split("\r\n"))
        headers.pop("Content-Length", None)
        handler.reply(body, int(headers.pop("Status", "200")[:3]), headers.items())

    forge = upstream or start_upstream(test)
    forge.answer = answer
    return forge
