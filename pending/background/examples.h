    {"train", "m --data random:100000000 --threads 1 --background --detach", "background", "run 3"},
    {"run pause", "3", "state", "paused"},
    {"run resume", "3", "state", "run 3 is"},
    {"run cancel", "3", "state", "cancelled"},
