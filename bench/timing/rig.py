"""The programs, cores and folder of a run, and the servers that are started on them."""

import ctypes
import os
import re
import shutil
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

HOST = "127.0.0.1"
PATIENCE_SECONDS = 60
INSTALL = (
    "Install wrk, nginx with its echo module, openssl and GNU time. On Debian or Ubuntu:\n"
    "  sudo apt-get install wrk nginx-light libnginx-mod-http-echo openssl time"
)


class Failure(Exception):
    """Why there is no figure."""


@dataclass(frozen=True)
class Rig:
    programs: Mapping[str, str]
    scratch: Path
    load_core: int
    proxy_core: int
    seconds: int

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))


@dataclass(frozen=True)
class Server:
    pid: int
    port: int

    def cpu_seconds(self) -> float:
        # Unlike /proc's ticks of 10 ms, this clock counts nanoseconds.
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            raise Failure("the server has stopped")
        return time.clock_gettime(clock.value)

    def peak_mib(self) -> float:
        return self._status_mib("VmHWM:")

    def resident_mib(self) -> float:
        return self._status_mib("VmRSS:")

    def reset_peak(self) -> float:
        """Returns the resident memory, from which the peak now rises."""
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")
        return self.resident_mib()

    def pin(self, *cores: int) -> None:
        for thread in os.listdir(f"/proc/{self.pid}/task"):
            with suppress(ProcessLookupError):
                os.sched_setaffinity(int(thread), cores)

    def settle(self) -> None:
        """Waits out the requests that a load left behind."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            before = self.cpu_seconds()
            time.sleep(0.1)
            if self.cpu_seconds() - before < 0.002:
                return
        raise Failure("the server stays busy without a load")

    def _status_mib(self, field: str) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split(field)[1].split()[0]) / 1024


def timed(
    rig: Rig, command: Sequence[str], folder: Path, env: Mapping[str, str] | None = None
) -> dict[str, float]:
    """Runs a command to its end on the proxy's core. It leaves its output in the folder's `stdout`."""
    # A child's peak starts at its parent's size, so a small parent has to stand in between.
    watched = [rig.programs["time"], "--format=%M", "--output=peak", *command]
    pinned = [require("taskset"), "--cpu-list", str(rig.proxy_core), *watched]
    with (folder / "stdout").open("w") as output, (folder / "stderr").open("w") as errors:
        start, env = time.monotonic(), {"HOME": str(folder), **(env or {})}
        process = subprocess.Popen(pinned, cwd=folder, env=env, stdout=output, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    if process.returncode:
        raise Failure(f"{' '.join(command)} failed: {(folder / 'stderr').read_text()[-300:].strip()}")
    return {
        "wall_ms": (time.monotonic() - start) * 1000,
        "cpu_ms": (usage.ru_utime + usage.ru_stime) * 1000,
        "peak_mib": int((folder / "peak").read_text()) / 1024,
    }


@contextmanager
def serve(
    command: Sequence[str], folder: Path, core: int | str, port: int, env: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Runs a server on a core or a list of them, without the caller's environment, once its port is open."""
    log = folder / "output.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [require("taskset"), "--cpu-list", str(core), *command],
            cwd=folder,
            env={"HOME": str(folder), **(env or {})},
            stdout=output,
            stderr=output,
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not is_open(port):
            if process.poll() is not None or time.monotonic() > deadline:
                raise Failure(f"{command[0]} did not start: {log.read_text()[-1000:].strip()}")
            time.sleep(0.02)
        yield Server(process.pid, port)
    finally:
        process.kill()
        process.wait()


@contextmanager
def serve_nginx(rig: Rig, folder: Path, core: int, port: int, http: str, main: str = "") -> Iterator[Server]:
    """Runs nginx as one process that keeps its connections open and request bodies in memory."""
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    (folder / "nginx.conf").write_text(f"""
        {main}
        master_process off;
        daemon off;
        error_log stderr;
        pid pid;
        events {{ worker_connections 1000; }}
        http {{
            {" ".join(f"{kind}_temp_path {kind};" for kind in kinds)}
            access_log off;
            client_body_buffer_size 1m;
            keepalive_requests 1000000000;
            {http}
        }}""")
    with serve([rig.programs["nginx"], "-p", str(folder), "-c", "nginx.conf"], folder, core, port) as server:
        yield server


@contextmanager
def listen(handler: type[socketserver.BaseRequestHandler]) -> Iterator[int]:
    """Serves from this process, a thread for each connection, and yields the port."""

    class Listener(socketserver.ThreadingTCPServer):
        daemon_threads = True
        request_queue_size = 1024

    with Listener((HOST, 0), handler) as listener:
        threading.Thread(target=listener.serve_forever, daemon=True).start()
        try:
            yield listener.server_address[1]
        finally:
            listener.shutdown()


def load_echo_module(nginx: str) -> str:
    """The directive that loads the echo module, or nothing if it is built in."""
    build = subprocess.run([nginx, "-V"], capture_output=True, text=True).stderr
    if re.search(r"--add-module=\S*echo", build):
        return ""
    for folder in re.findall(r"--(?:modules-path|prefix)=(\S+)", build):
        for module in Path(folder).rglob("ngx_http_echo_module.so"):
            return f"load_module {module};"
    raise Failure(f"nginx has no echo module. {INSTALL}")


def find(program: str) -> str | None:
    folders = [*os.get_exec_path(), "/usr/sbin", str(Path.home() / ".cargo/bin")]
    return shutil.which(program, path=os.pathsep.join(folders))


def require(program: str) -> str:
    if path := find(program):
        return path
    raise Failure(f"{program} is missing. {INSTALL}")


def unused_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def is_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
