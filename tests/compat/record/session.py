"""A private daemon, commands run against it, and a tap that copies what passes its socket."""

import json
import os
import select
import socket
import struct
import subprocess
import threading
import time

ID_FIELD = 1
MORE_FIELD = 2


def read_varint(data, at):
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1


def encode_varint(value):
    if value < 0x80:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + encode_varint(value >> 7)


def encode_field(number, value):
    if isinstance(value, int):
        return encode_varint(number << 3) + encode_varint(value)
    return encode_varint(number << 3 | 2) + encode_varint(len(value)) + value


def outer_fields(message):
    """The fields of a Request or Reply by number. One with a length gives that length."""
    fields, at = {}, 0
    while at < len(message):
        tag, at = read_varint(message, at)
        fields[tag >> 3], at = read_varint(message, at)
        if tag & 7 == 2:
            at += fields[tag >> 3]
    return fields


def request_kinds(exchanges):
    return {kind for each in exchanges for kind in outer_fields(bytes.fromhex(each["request"]))}


def receive_frame(peer):
    """Gives a frame's body, or None at the end, and the descriptors that came with it."""
    try:
        header, descriptors, _, _ = socket.recv_fds(peer, 4, 1, socket.MSG_WAITALL)
    except ConnectionResetError:
        return None, []
    if not header:
        return None, []
    return peer.recv(struct.unpack("<I", header)[0], socket.MSG_WAITALL), descriptors


def send_frame(peer, body, descriptors=()):
    socket.send_fds(peer, [struct.pack("<I", len(body))], descriptors)
    peer.sendall(body)


def ask(daemon, request_id, kind, body):
    """Gives the request's first reply."""
    send_frame(daemon, encode_field(ID_FIELD, request_id) + encode_field(kind, body))
    while True:
        reply, _ = receive_frame(daemon)
        if outer_fields(reply)[ID_FIELD] == request_id:
            return reply


def connect(path):
    peer = socket.socket(socket.AF_UNIX)
    peer.connect(str(path))
    return peer


def used_part(descriptor):
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0).rstrip(b"\0").hex()


class Tap:
    """Passes frames between clients and a daemon, and notes each request with its replies."""

    def __init__(self, path, daemon_socket):
        self.socket = path
        self.daemon_socket = daemon_socket
        self.exchanges = []
        self.live = False
        self.listener = socket.socket(socket.AF_UNIX)
        self.listener.bind(str(path))
        self.listener.listen()

    def __enter__(self):
        threading.Thread(target=self.accept_clients, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.listener.shutdown(socket.SHUT_RDWR)

    def accept_clients(self):
        number = 0
        while True:
            try:
                client, _ = self.listener.accept()
            except OSError:
                return
            number += 1
            threading.Thread(target=self.relay, args=(client, number), daemon=True).start()

    def relay(self, client, number):
        unanswered = {}
        with client, connect(self.daemon_socket) as daemon:
            while True:
                sender = select.select([client, daemon], [], [])[0][0]
                body, descriptors = receive_frame(sender)
                if body is None:
                    return
                if sender is client:
                    exchange = self.note_request(number, body, descriptors)
                    unanswered[outer_fields(body)[ID_FIELD]] = exchange, descriptors
                    send_frame(daemon, body, descriptors)
                else:
                    self.note_reply(body, *unanswered[outer_fields(body)[ID_FIELD]])
                    send_frame(client, body)

    def note_request(self, number, body, descriptors):
        exchange = {"connection": number, "live": self.live, "request": body.hex(), "replies": []}
        for descriptor in descriptors:
            exchange["shared_bytes"] = os.fstat(descriptor).st_size
            exchange["shared_before"] = used_part(descriptor)
        self.exchanges.append(exchange)
        return exchange

    @staticmethod
    def note_reply(body, exchange, descriptors):
        exchange["replies"].append(body.hex())
        if not outer_fields(body).get(MORE_FIELD):
            for descriptor in descriptors:
                exchange["shared_after"] = used_part(descriptor)
                os.close(descriptor)


class Daemon:
    def __init__(self, release, work):
        self.work = work
        self.socket = work / "socket"
        # With no sensors to read, nothing holds background runs back.
        options = ["--sysfs-dir", work / "sys", "--proc-dir", work / "proc", "--threads=1"]
        self.command = [release.nntd, "--socket", self.socket, "--state-dir", work / "state"]
        self.command += options

    def __enter__(self):
        log = self.work / "nntd.log"
        with log.open("w") as errors:
            self.process = subprocess.Popen(self.command, stderr=errors)
        while not self.socket.exists():
            if self.process.poll() is not None:
                raise SystemExit(log.read_text())
            time.sleep(0.02)
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()

    def tap(self):
        return Tap(self.work / "tap", self.socket)


class Session:
    def __init__(self, release, work, path, tap=None):
        self.release = release
        self.version = release.version
        self.work = work
        self.socket = path
        self.tap = tap
        self.commands = []

    def run(self, *command):
        environment = {**os.environ, "NNT_SOCKET": str(self.socket)}
        return subprocess.run(command, cwd=self.work, env=environment, capture_output=True)

    def ctl(self, line, status=0, live=False, same_file=None):
        """Runs nntctl, and gives its JSON. `live` says that this depends on timing; see match.c.
        `same_file` names an output that every later version must write byte for byte."""
        if self.tap:
            self.tap.live = live
        arguments = [*line.split(), "--json"]
        done = self.run(self.release.nntctl, *arguments)
        if done.returncode != status:
            raise SystemExit(f"nntctl {line}: status {done.returncode}: {done.stdout.decode()}")
        output = json.loads(done.stdout)
        command = {"arguments": arguments, "status": status, "live": live, "output": output}
        if same_file:
            command["file"] = same_file
            command["contents"] = (self.work / same_file).read_bytes().hex()
        self.commands.append(command)
        return output

    def program(self, *command):
        done = self.run(*command)
        if done.returncode != 0:
            raise SystemExit(done.stderr.decode())
