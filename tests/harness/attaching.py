"""The ways to attach a file to a request."""

import base64
import json


def b64(data):
    return base64.b64encode(data).decode()


def user(part):
    return [{"role": "user", "content": [part]}]


def rpc(method, params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


# For each way to attach a file: a route, and a body around the file's media type and base64.
CARRIERS = {
    "chat": (
        "/v1/chat/completions",
        lambda t, d: {"messages": user({"type": "file", "file": {"file_data": f"data:{t};base64,{d}"}})},
    ),
    "responses": (
        "/v1/responses",
        lambda t, d: {"input": user({"type": "input_image", "image_url": f"data:{t};base64,{d}"})},
    ),
    "anthropic": (
        "/v1/messages",
        lambda t, d: {
            "messages": user({"type": "image", "source": {"type": "base64", "data": d, "media_type": t}})
        },
    ),
    "gemini": (
        "/v1beta/models/m:generateContent",
        lambda t, d: {"contents": [{"parts": [{"inlineData": {"mimeType": t, "data": d}}]}]},
    ),
    "mcp": ("/mcp", lambda t, d: rpc("tools/call", {"name": "n", "arguments": {"blob": d, "mimeType": t}})),
    "a2a": ("/rpc", lambda t, d: rpc("SendMessage", {"message": {"parts": [{"raw": d, "mediaType": t}]}})),
    "unknown route": ("/v9/unknown", lambda t, d: {"x": [f"data:{t};base64,{d}"]}),
}
WAYS = [*CARRIERS, "body", "form"]


def send_file(way, partner, gateway, media_type, data):
    """Gives the reply, and the file as it left, if it did."""
    if way in CARRIERS:
        route, around = CARRIERS[way]
        before, after = json.dumps(around(media_type, "\0")).encode().split(b"\\u0000")
        body, content_type = before + b64(data).encode() + after, "application/json"
    elif way == "form":
        head = f'Content-Disposition: form-data; name="f"; filename="f"\r\nContent-Type: {media_type}'
        route, before, after = "/upload", f"--b\r\n{head}\r\n\r\n".encode(), b"\r\n--b--\r\n"
        body, content_type = before + data + after, "multipart/form-data; boundary=b"
    else:
        route, before, after, body, content_type = "/upload", b"", b"", data, media_type
    partner.received.clear()
    reply = gateway.send(f"/partner{route}", data=body, headers={"Content-Type": content_type})
    if not partner.received:
        return reply, None
    left = partner.last.body.removeprefix(before).removesuffix(after)
    return reply, base64.b64decode(left, validate=True) if way in CARRIERS else left
