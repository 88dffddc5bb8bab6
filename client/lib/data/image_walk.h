/* Finds the images under a folder, depth first and in the natural order of their names. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

typedef struct nnt_image_walk nnt_image_walk;

/* Its texts last until the walk's next step. */
typedef struct {
    const char *path;       /* NULL after the last image. */
    size_t depth;           /* How many folders lie between the root and it. */
    const char *top_folder; /* The name of the first of them, if there is one. */
} nnt_image_found;

/* `root`, which is borrowed, is a folder or one image. */
int nnt_image_walk_new(const char *root, nnt_image_walk **walk, nnt_error *err);
void nnt_image_walk_free(nnt_image_walk *walk);
NNT_DEFINE_AUTO(nnt_image_walk, nnt_image_walk_free)

int nnt_image_walk_next(nnt_image_walk *walk, nnt_image_found *found, nnt_error *err);
