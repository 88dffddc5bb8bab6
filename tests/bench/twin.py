"""The PyTorch twin of a workload: the same model, built from its INI file, with a stopwatch.

It prints a line once PyTorch is loaded. Then, for each line "STEPS SECONDS" of its input, it takes
at least that many steps for at least that long, and answers with a line of JSON. So its caller can
alternate it with nnt without paying for the start each time.
"""

import argparse
import configparser
import json
import statistics
import sys
import time

import torch
from torch import nn
from torch.nn import functional

from machine import peak_resident_bytes

NOT_LAYERS = {"model", "optimizer", "learningratescheduler"}
OPTIMIZERS = {"adam": torch.optim.Adam, "sgd": torch.optim.SGD}
WARM_UP_STEPS = 2


def integers(text):
    return tuple(int(value) for value in text.replace(":", ",").split(","))


def has_bias(keys):
    return not keys.getboolean("disable_bias", False)


def convolution(keys, x):
    module = nn.Conv2d(
        x.shape[1],
        keys.getint("filters"),
        integers(keys["kernel_size"]),
        integers(keys.get("stride", "1,1")),
        integers(keys.get("padding", "0,0")),
        bias=has_bias(keys),
    )
    if keys.get("weight_initializer") == "he_normal":
        nn.init.kaiming_normal_(module.weight)
    return module


def pooling(keys, _):
    if keys["pooling"] == "max":
        return lambda x: functional.max_pool2d(x, 2)
    return lambda x: x.mean((2, 3))


class Lstm(nn.LSTM):
    def __init__(self, keys, x):
        super().__init__(x.shape[-1], keys.getint("unit"), batch_first=True)
        self.return_sequences = keys.getboolean("return_sequences", False)

    def forward(self, x):
        sequences, _ = super().forward(x)
        return sequences if self.return_sequences else sequences[:, -1]


class Attention(nn.MultiheadAttention):
    def __init__(self, keys, x):
        super().__init__(x.shape[-1], keys.getint("num_heads"), batch_first=True)

    def forward(self, query, key, value):
        return super().forward(query, key, value, need_weights=False)[0]


# Each makes a module or a function from a section and its first input, as far as the workloads use
# that type.
LAYERS = {
    "addition": lambda keys, x: torch.add,
    "batch_normalization": lambda keys, x: nn.BatchNorm2d(x.shape[1]),
    "conv2d": convolution,
    "flatten": lambda keys, x: lambda x: x.flatten(1),
    "fully_connected": lambda keys, x: nn.Linear(x.shape[-1], keys.getint("unit"), has_bias(keys)),
    "layer_normalization": lambda keys, x: nn.LayerNorm(x.shape[-1]),
    "lstm": Lstm,
    "multi_head_attention": Attention,
    "pooling2d": pooling,
    "reduce_mean": lambda keys, x: lambda x: x.mean(1),
}


class Twin(nn.Module):
    def __init__(self, ini):
        super().__init__()
        names = [name for name in ini.sections() if name not in NOT_LAYERS]
        self.input_name = names[0]
        self.input_shape = integers(ini[self.input_name]["input_shape"])
        if not any(ini[name]["type"] == "conv2d" for name in names):
            self.input_shape = tuple(length for length in self.input_shape if length != 1)
        self.layers = []
        self.trained = nn.ModuleList()
        examples = {self.input_name: torch.zeros(2, *self.input_shape)}
        for previous, name in zip(names, names[1:]):
            examples[name] = self.add_layer(ini[name], previous, examples)
        self.output_shape = examples[names[-1]].shape[1:]
        self.last_reader = {
            source: name for name, _, sources, _ in self.layers for source in sources
        }

    @torch.no_grad()
    def add_layer(self, keys, previous, examples):
        """Returns an example of its output."""
        sources = [name.strip() for name in keys.get("input_layers", previous).split(",")]
        layer = LAYERS[keys["type"]](keys, examples[sources[0]])
        if isinstance(layer, nn.Module):
            self.trained.append(layer)
        self.layers.append((keys.name, layer, sources, keys.get("activation") == "relu"))
        return layer(*(examples[source] for source in sources))

    def forward(self, x):
        live = {self.input_name: x}
        for name, layer, sources, has_relu in self.layers:
            x = layer(*[live[source] for source in sources])
            if has_relu:
                x = functional.relu(x, inplace=True)
            live[name] = x
            for source in sources:
                if self.last_reader[source] == name:
                    live.pop(source, None)
        return x


def training_step(ini, model, x):
    if ini["model"]["loss"] == "cross":
        loss = functional.cross_entropy
        labels = torch.randint(model.output_shape[-1], (len(x),))
    else:
        loss = functional.mse_loss
        labels = torch.rand(len(x), *model.output_shape)
    rate = ini["learningratescheduler"].getfloat("learning_rate")
    optimizer = OPTIMIZERS[ini["optimizer"]["type"]](model.parameters(), rate, fused=True)

    def step():
        loss(model(x), labels).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def inference_step(model, x):
    model.eval()

    def step():
        with torch.inference_mode():
            model(x)

    return step


def make_step(options):
    ini = configparser.ConfigParser()
    ini.read_file(options.ini)
    model = Twin(ini)
    batch_size = 1 if options.infer else ini["model"].getint("batch_size")
    x = torch.rand(batch_size, *model.input_shape)
    if options.mode == "channels-last":
        model = model.to(memory_format=torch.channels_last)
        x = x.to(memory_format=torch.channels_last)
    return inference_step(model, x) if options.infer else training_step(ini, model, x)


def median_ms(step, least_steps, least_seconds):
    times = []
    end = time.perf_counter() + least_seconds
    while len(times) < least_steps or time.perf_counter() < end:
        started = time.perf_counter()
        step()
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ini", type=argparse.FileType())
    parser.add_argument("--mode", choices=["eager", "channels-last"], default="eager")
    parser.add_argument("--infer", action="store_true", help="one sample, instead of training")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.set_flush_denormal(True)
    print(json.dumps({"version": torch.__version__}), flush=True)

    step = None
    for request in sys.stdin:
        if not step:
            step = make_step(options)
            median_ms(step, WARM_UP_STEPS, 0)
        steps, seconds = request.split()
        ms = median_ms(step, int(steps), float(seconds))
        print(json.dumps({"ms": ms, "peak_bytes": peak_resident_bytes("self")}), flush=True)


if __name__ == "__main__":
    main()
