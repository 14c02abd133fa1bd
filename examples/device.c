/* Stands for a program on a device: it reads a case's folder, and writes the output. Its ReLU has a bug.
 *
 *     cc -o device examples/device.c
 *     opvm test --command './device {dir}' --ops ReLU --dtypes float32
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TILE = 256, BUFFER = 16 * TILE };

static FILE *open_in(const char *folder, const char *name, const char *mode) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, mode);
    if (!file) perror(path), exit(1);
    return file;
}

/* The op comes first in case.json, and then the first input with its dtype. */
static int is_supported(const char *folder) {
    char text[1024] = "";
    FILE *file = open_in(folder, "case.json", "r");
    fread(text, 1, sizeof text - 1, file);
    fclose(file);
    const char *dtype = strstr(text, "\"dtype\": ");
    return strstr(text, "\"op\": \"ReLU\"") && dtype && !strncmp(dtype + 9, "\"float32\"", 9);
}

static void relu(const float *x, float *y, size_t count, int is_first) {
    /* The bug: after the first buffer, only whole tiles are computed. */
    size_t end = is_first ? count : count / TILE * TILE;
    for (size_t i = 0; i < end; i++) y[i] = x[i] < 0 ? 0 : x[i];
}

int main(int argc, char **argv) {
    if (argc != 2) return fprintf(stderr, "usage: %s FOLDER\n", argv[0]), 2;
    if (!is_supported(argv[1])) return fputs("only ReLU in float32", open_in(argv[1], "unsupported", "w")) < 0;
    FILE *input = open_in(argv[1], "input_0.bin", "rb"), *output = open_in(argv[1], "output_0.bin", "wb");
    static float x[BUFFER], y[BUFFER];
    size_t count;
    for (int is_first = 1; (count = fread(x, sizeof *x, BUFFER, input)); is_first = 0) {
        relu(x, y, count, is_first);
        fwrite(y, sizeof *y, count, output);
    }
    return fclose(output) != 0;
}
