/* Makes the photos and sensor recordings of docs/tutorial.md in the current folder. */
#include <errno.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <turbojpeg.h>

enum {
    PHOTOS_PER_FRUIT = 20,
    LONGEST_SIDE = 96,
    JPEG_QUALITY = 90,
    READINGS_PER_SECOND = 20,
    RECORDINGS = 12,
    KINDS = 3,
};

typedef struct {
    const char *name;
    double colour[3];
    double length; /* Over its width. */
} fruit;

static const fruit fruits[KINDS] = {
    {"apple", {200, 35, 40}, 1},
    {"banana", {235, 205, 50}, 3},
    {"lime", {70, 170, 45}, 1.3},
};

typedef struct {
    const char *name;
    double steps_per_second;
    double strength;
} activity;

static const activity activities[KINDS] = {{"rest", 0, 0}, {"walk", 1.8, 2}, {"run", 2.8, 7}};

/* The same numbers on every run and machine. */
static double between(double low, double high)
{
    static unsigned short state[3] = {1, 2, 3};
    return low + (high - low) * erand48(state);
}

static void require(bool succeeded, const char *path)
{
    if (!succeeded) {
        perror(path);
        exit(EXIT_FAILURE);
    }
}

static void make_folder(const char *path)
{
    require(mkdir(path, 0777) == 0 || errno == EEXIST, path);
}

static FILE *create(const char *path)
{
    FILE *file = fopen(path, "wb");
    require(file != NULL, path);
    return file;
}

static void finish(FILE *file, const char *path)
{
    require(!ferror(file) && fclose(file) == 0, path);
}

/* An ellipse, anywhere near the middle of a grey table. */
static void paint(const fruit *kind, int width, int height, unsigned char *pixels)
{
    double centre_x = width * between(0.35, 0.65);
    double centre_y = height * between(0.35, 0.65);
    double radius = height * between(0.2, 0.3) / sqrt(kind->length);
    double angle = between(0, M_PI);
    double table = between(90, 180);
    double light = between(0.8, 1);
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            double along = (x - centre_x) * cos(angle) + (y - centre_y) * sin(angle);
            double across = (y - centre_y) * cos(angle) - (x - centre_x) * sin(angle);
            bool is_fruit = hypot(along / kind->length, across) < radius;
            for (int channel = 0; channel < 3; channel++) {
                double value = is_fruit ? kind->colour[channel] * light : table;
                *pixels++ = (unsigned char)(value + between(-15, 15));
            }
        }
    }
}

static void write_photo(const char *path, const fruit *kind)
{
    static unsigned char pixels[LONGEST_SIDE * LONGEST_SIDE * 3];
    int width = (int)between(64, LONGEST_SIDE);
    int height = (int)between(48, width);
    paint(kind, width, height, pixels);

    unsigned char *jpeg = NULL;
    unsigned long size_bytes = 0;
    tjhandle encoder = tjInitCompress();
    require(encoder && tjCompress2(encoder, pixels, width, 0, height, TJPF_RGB, &jpeg, &size_bytes,
                                   TJSAMP_420, JPEG_QUALITY, 0) == 0,
            path);
    FILE *file = create(path);
    fwrite(jpeg, 1, size_bytes, file);
    finish(file, path);
    tjFree(jpeg);
    tjDestroy(encoder);
}

static void write_photos(void)
{
    make_folder("photos");
    make_folder("new");
    for (const fruit *kind = fruits; kind < fruits + KINDS; kind++) {
        char path[64];
        snprintf(path, sizeof path, "photos/%s", kind->name);
        make_folder(path);
        for (int i = 1; i <= PHOTOS_PER_FRUIT; i++) {
            snprintf(path, sizeof path, "photos/%s/%d.jpg", kind->name, i);
            write_photo(path, kind);
        }
        snprintf(path, sizeof path, "new/%s.jpg", kind->name);
        write_photo(path, kind);
    }
}

/* In metres per second squared, so gravity shows on the last axis. */
static void write_axes(FILE *file, const activity *kind, double seconds)
{
    double phase = 2 * M_PI * kind->steps_per_second * seconds;
    double swings[] = {0.5 * cos(phase), 0.3 * sin(phase / 2), sin(phase)};
    for (int axis = 0; axis < 3; axis++)
        fprintf(file, ",%.2f",
                (axis == 2 ? 9.81 : 0) + kind->strength * swings[axis] + between(-0.3, 0.3));
}

static void write_recordings(const char *path)
{
    FILE *file = create(path);
    fputs("time,recording,x,y,z,activity\n", file);
    for (int recording = 0; recording < RECORDINGS; recording++) {
        const activity *kind = &activities[recording % KINDS];
        double start = between(0, 1);
        for (int row = 0; row < 6 * READINGS_PER_SECOND; row++) {
            double seconds = (double)row / READINGS_PER_SECOND;
            fprintf(file, "%.2f,%d", seconds, recording + 1);
            write_axes(file, kind, start + seconds);
            fprintf(file, ",%s\n", kind->name);
        }
    }
    finish(file, path);
}

/* A second of each activity, without saying which. */
static void write_unlabelled(const char *path)
{
    FILE *file = create(path);
    fputs("time,x,y,z\n", file);
    for (int row = 0; row < KINDS * READINGS_PER_SECOND; row++) {
        double seconds = (double)row / READINGS_PER_SECOND;
        fprintf(file, "%.2f", seconds);
        write_axes(file, &activities[row / READINGS_PER_SECOND], seconds);
        fputc('\n', file);
    }
    finish(file, path);
}

int main(void)
{
    write_photos();
    write_recordings("motion.csv");
    write_unlabelled("today.csv");
    puts("made photos/, new/, motion.csv and today.csv");
    return EXIT_SUCCESS;
}
