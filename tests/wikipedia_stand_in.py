"""A loopback server that answers as Wikipedia's API does. Its articles are made up."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

ARTICLES = {
    "Zorblet": "A zorblet is a round violet toy. It has three eyes on stalks.",
    "Tea & Co": "A shop.",
    "Quill Pod": "A teal pod.",
    "Mercury (planet)": "A planet.",
    "Stub": "",
}
REDIRECTS = {"Zorblets": "Zorblet"}
TO_ZORBLET = {"langlinks": [{"lang": "en", "title": "Zorblet"}]}
TRANSLATED = {("de", "Zorbling"): TO_ZORBLET, ("de", "Heimatdorf"): {}, ("zh", "紫貓"): TO_ZORBLET}
OTHER_SCRIPT = {"紫猫": "紫貓"}
requests = []


def _reply(query):
    if query["action"] == "opensearch":
        return [query["search"], [title for title in ARTICLES if title.lower().startswith(query["search"].lower())]]
    title = REDIRECTS.get(query["titles"], query["titles"])
    page = {"extract": ARTICLES[title]} if title in ARTICLES else {"missing": True}
    if query["wiki"] != "en":
        title = OTHER_SCRIPT.get(title, title) if "converttitles" in query else title
        page = TRANSLATED.get((query["wiki"], title), {"missing": True})
    if title == "Mercury":
        page = {"extract": "Mercury may refer to:", "pageprops": {"disambiguation": ""}}
    return {"query": {"pages": [{"title": title, **page}]}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        query = {key: values[0] for key, values in parse_qs(urlsplit(self.path).query).items()}
        query["wiki"] = self.path.split("/")[1]
        requests.append((query, self.headers))
        title = query.get("titles")
        if title == "Hang up":
            return
        if title == "Slow":
            threading.Event().wait(1)
            return
        self.send_response({"Blocked": 403, "Busy": 429, "Broken": 503}.get(title, 200))
        self.send_header("Retry-After", "30")
        self.end_headers()
        self.wfile.write(
            b"<html>" if title in ("Blocked", "Busy", "Broken", "Portal") else json.dumps(_reply(query)).encode()
        )

    def log_message(self, *_):
        pass


@contextmanager
def serve_wikipedia():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{{language}}/api.php"
        server.shutdown()
