    {"model publish", "m base", "name", "as base"},
    {"model list", "--published", "0.name", "base"},
    {"model unpublish", "base", "name", "unpublished model base"},
