"""The real all-MiniLM-L6-v2 behind an OpenAI-style `/v1/embeddings` on loopback.

`python embedding_server.py install FOLDER` downloads the model, and `serve FOLDER` serves it. Tests find it through
TAU_EMBEDDING_MODEL.
"""

import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FILES = ["tokenizer.json", "onnx/model.onnx"]


def installed_model():
    folder = os.environ.get("TAU_EMBEDDING_MODEL")
    return Path(folder) if folder and all(Path(folder, name).is_file() for name in FILES) else None


class EmbeddingServer(ThreadingHTTPServer):
    """`texts` holds all that it has embedded. While `down` is set, it answers 503."""

    def __init__(self, folder):
        import onnxruntime
        from tokenizers import Tokenizer

        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.texts, self.down = f"http://127.0.0.1:{self.server_port}/v1", [], False
        self._tokenizer = Tokenizer.from_file(str(folder / FILES[0]))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(256)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._model = onnxruntime.InferenceSession(folder / FILES[1], options, providers=["CPUExecutionProvider"])

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def embed(self, text):
        """Return the mean of the tokens' vectors, and how many tokens there are."""
        self.texts.append(text)
        ids = self._tokenizer.encode(text).ids
        given = {"input_ids": [ids], "attention_mask": [[1] * len(ids)], "token_type_ids": [[0] * len(ids)]}
        return self._model.run(None, given)[0][0].mean(axis=0).tolist(), len(ids)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.down or self.path != "/v1/embeddings":
            return self._answer(503 if self.server.down else 404, {"error": {"message": "not available"}})
        texts = [request["input"]] if isinstance(request["input"], str) else request["input"]
        vectors, counts = zip(*map(self.server.embed, texts), strict=True)
        data = [{"object": "embedding", "index": i, "embedding": vector} for i, vector in enumerate(vectors)]
        usage = {"prompt_tokens": sum(counts), "total_tokens": sum(counts)}
        return self._answer(200, {"object": "list", "model": request["model"], "data": data, "usage": usage})

    def _answer(self, status, content):
        body = json.dumps(content).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    action, folder = sys.argv[1:]
    if action == "install":
        from huggingface_hub import hf_hub_download

        for name in FILES:
            hf_hub_download("Xenova/all-MiniLM-L6-v2", name, local_dir=folder)
    else:
        server = EmbeddingServer(Path(folder))
        print(server.url, flush=True)
        server.serve_forever()
