/* Three correct kernels with the signature of MindSpore's Custom AOT operators.
 *
 *     cc -shared -fPIC -o kernels.so examples/kernels.c -lm
 *     opvm test kernels.so
 */
#include <math.h>
#include <stdint.h>
#include <string.h>

/* `extra` points to an array of these, which ends with one whose name is NULL. */
typedef struct {
    const char *name;
    const char *text;
    int64_t count;
    const double *numbers;
} Attribute;

static double number(const void *extra, const char *name) {
    const Attribute *attribute = extra;
    while (strcmp(attribute->name, name)) attribute++;
    return attribute->numbers[0];
}

static int64_t product(const int64_t *sizes, int from, int to) {
    int64_t count = 1;
    for (int i = from; i < to; i++) count *= sizes[i];
    return count;
}

const char *Square_dtypes(void) { return "float32 float64"; }

int Square(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream,
           void *extra) {
    int single = !strcmp(dtypes[0], "float32");
    for (int64_t i = 0; i < product(shapes[0], 0, ndims[0]); i++) {
        if (single) ((float *)params[1])[i] = ((float *)params[0])[i] * ((float *)params[0])[i];
        else ((double *)params[1])[i] = ((double *)params[0])[i] * ((double *)params[0])[i];
    }
    return 0;
}

/* This one declares no dtypes. It returns nonzero for each unsupported call. */
int Add(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream,
        void *extra) {
    const float *x = params[0], *y = params[1];
    float *sum = params[2];
    int64_t count = product(shapes[2], 0, ndims[2]);
    if (strcmp(dtypes[2], "float32")) return 1;
    if (product(shapes[0], 0, ndims[0]) != count || product(shapes[1], 0, ndims[1]) != count) return 2;
    for (int64_t i = 0; i < count; i++) sum[i] = x[i] + y[i];
    return 0;
}

const char *Softmax_dtypes(void) { return "float32"; }

int Softmax(int nparam, void **params, int *ndims, int64_t **shapes, const char **dtypes, void *stream,
            void *extra) {
    int rank = ndims[0], axis = ((int)number(extra, "axis") + rank) % rank;
    int64_t length = shapes[0][axis], stride = product(shapes[0], axis + 1, rank);
    for (int64_t line = 0; line < product(shapes[0], 0, axis) * stride; line++) {
        int64_t start = line / stride * length * stride + line % stride;
        const float *x = (float *)params[0] + start;
        float *y = (float *)params[1] + start;
        float top = -INFINITY, total = 0;
        for (int64_t i = 0; i < length; i++) top = fmaxf(top, x[i * stride]);
        for (int64_t i = 0; i < length; i++) total += y[i * stride] = expf(x[i * stride] - top);
        for (int64_t i = 0; i < length; i++) y[i * stride] /= total;
    }
    return 0;
}
