    {"dataset limit", "d --max-samples 19", "max_samples", "19 samples"},
    {"dataset forget", "d 20", "forgotten", "18 samples"},
