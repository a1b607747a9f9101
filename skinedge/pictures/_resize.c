/* Binning and the antialiased bilinear filter in one pass over a camera's frame.
 *
 * Pillow gives the same bytes, and does the work where this could not be compiled. But it must
 * first copy the frame, which alone takes longer than all of this.
 */
#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
  FRACTION_BITS = 22, /* of Pillow's fixed-point weights */
  HALF = 1 << (FRACTION_BITS - 1),
  LARGEST_BLOCK = 16, /* whose sum just fits in 16 bits */
  LONGEST_SIDE = 65535,
  CACHE_LINE = 64,
  RUN = 2 * CACHE_LINE, /* the bytes of each row that are added between prefetches */
};

/* Any x86 computer gets the plain code, and one with AVX2 a quicker copy of it. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define FOR_EACH_CPU __attribute__((target_clones("avx2", "default"), flatten))
#else
#define FOR_EACH_CPU
#endif

/* The weighted sums of a pixel's channels, in one register where the compiler can say so. */
#ifdef __GNUC__
typedef int32_t Sums __attribute__((vector_size(16)));
#define ADD(sums, weight, pixel) sums += (weight) * (Sums){pixel[0], pixel[1], pixel[2], pixel[3]}
#define PREFETCH(address) __builtin_prefetch(address, 0, 2)
#else
typedef int32_t Sums[4];
#define ADD(sums, weight, pixel) for (int i = 0; i < 3; i++) sums[i] += (weight) * pixel[i]
#define PREFETCH(address)
#endif

/* A block's `side` as a constant, which lets the compiler unroll and vectorise the loops. */
#define CASE(value, call) case value: { const int side = value; call; break; }
#define WITH_CONSTANT(variable, call) \
  switch (variable) { CASE(1, call) CASE(2, call) CASE(4, call) CASE(8, call) CASE(16, call) }

/* Each new pixel is a weighted mean of `count` old ones, from its own `first` on. */
typedef struct {
  size_t count, *first;
  int32_t *weights;
} Taps;

static double triangle(double distance) { return Py_MAX(1 - fabs(distance), 0); }

/* Runs are padded with zero weights to one length, so that the loops over them never mispredict. */
static Taps taps_for(size_t length, size_t size) {
  const double step = (double)length / size, reach = fmax(step, 1), slope = 1 / reach;
  const size_t count = Py_MIN((size_t)ceil(2 * reach), length);
  Taps taps = {count, malloc(size * sizeof(size_t)), malloc(size * count * sizeof(int32_t))};
  for (size_t place = 0; place < size && taps.first && taps.weights; place++) {
    const double centre = (place + 0.5) * step;
    const size_t first = Py_MIN((size_t)fmax(centre - reach + 0.5, 0), length - count);
    double total = 0;
    for (size_t old = first; old < first + count; old++) {
      total += triangle((old - centre + 0.5) * slope);
    }
    for (size_t tap = 0; tap < count; tap++) {
      const double weight = triangle((first + tap - centre + 0.5) * slope) / total;
      taps.weights[place * count + tap] = (int32_t)(0.5 + weight * (1 << FRACTION_BITS));
    }
    taps.first[place] = first;
  }
  return taps;
}

static uint8_t level(int32_t sum) { return (uint8_t)Py_MIN(sum >> FRACTION_BITS, 255); }

static inline uint16_t column_sum(const uint8_t *top, size_t stride, int count) {
  uint16_t sum = 0;
  for (int row = 0; row < count; row++) sum += top[row * stride];
  return sum;
}

/* Memory is slower than this loop and the next, so each has half of the `coming` rows fetched. */
static inline void add_rows(const uint8_t *rows, size_t stride, int count, size_t length,
                            uint16_t *__restrict sums, const uint8_t *coming) {
  for (; length >= RUN; length -= RUN, rows += RUN, sums += RUN) {
    for (int row = 0; row < count; row++, coming += CACHE_LINE) PREFETCH(coming);
    for (size_t i = 0; i < RUN; i++) sums[i] = column_sum(rows + i, stride, count);
  }
  for (size_t i = 0; i < length; i++) sums[i] = column_sum(rows + i, stride, count);
}

/* Four 16-bit sums fit in a word, so one addition serves a whole pixel. The fourth is not used. */
static inline void average_blocks(const uint16_t *sums, size_t width, int across, int down,
                                  uint16_t *means, const uint8_t *coming) {
  const uint64_t each = 0x0001000100010001, half = each * (across * down / 2);
  const int shift = ilogb(across * down);
  for (size_t block = 0; block < width; block++, coming += 3 * across * down / 2) {
    PREFETCH(coming);
    uint64_t total = half, pixel;
    for (int column = 0; column < across; column++, sums += 3) {
      memcpy(&pixel, sums, sizeof pixel);
      total += pixel;
    }
    total = (total >> shift) & (each * 255);
    memcpy(means + 4 * block, &total, sizeof total);
  }
}

static void filter_across(const uint16_t *means, Taps taps, size_t size, int red, uint8_t *to) {
  const int32_t *weight = taps.weights;
  for (size_t place = 0; place < size; place++, to += 3) {
    const uint16_t *pixel = means + 4 * taps.first[place];
    Sums sums = {HALF, HALF, HALF, HALF};
    for (size_t tap = 0; tap < taps.count; tap++, pixel += 4, weight++) ADD(sums, *weight, pixel);
    to[red] = level(sums[0]), to[1] = level(sums[1]), to[2 - red] = level(sums[2]);
  }
}

static void filter_down(const uint8_t *rows, Taps taps, size_t size, int32_t *sums, uint8_t *to) {
  const size_t length = 3 * size;
  for (size_t place = 0; place < size; place++, to += length) {
    const uint8_t *row = rows + length * taps.first[place];
    for (size_t i = 0; i < length; i++) sums[i] = HALF;
    for (size_t tap = 0; tap < taps.count; tap++, row += length) {
      const int32_t weight = taps.weights[place * taps.count + tap];
      for (size_t i = 0; i < length; i++) sums[i] += weight * row[i];
    }
    for (size_t i = 0; i < length; i++) to[i] = level(sums[i]);
  }
}

/* `width` and `height` count blocks. It returns 0 if memory ran out. */
FOR_EACH_CPU
static int resize(const uint8_t *frame, size_t stride, size_t width, size_t height, int across,
                  int down, size_t size, int red, uint8_t *to) {
  const Taps columns = taps_for(width, size), rows = taps_for(height, size);
  uint16_t *sums = calloc(3 * width * across + 1, sizeof *sums);
  uint16_t *means = malloc(4 * width * sizeof *means);
  uint8_t *narrow = malloc(3 * size * height);
  int32_t *totals = malloc(3 * size * sizeof *totals);
  void *held[] = {columns.first, columns.weights, rows.first, rows.weights,
                  sums,          means,           narrow,     totals};
  int has_memory = 1;
  for (size_t i = 0; i < Py_ARRAY_LENGTH(held); i++) has_memory &= held[i] != NULL;

  for (size_t row = 0; row < height && has_memory; row++) {
    const size_t band = down * stride;
    const uint8_t *top = frame + row * band, *coming = row + 1 < height ? top + band : top;
    WITH_CONSTANT(down, add_rows(top, stride, side, 3 * width * across, sums, coming));
    WITH_CONSTANT(across, average_blocks(sums, width, side, down, means, coming + band / 2));
    filter_across(means, columns, size, red, narrow + 3 * size * row);
  }
  if (has_memory) filter_down(narrow, rows, size, totals, to);
  for (size_t i = 0; i < Py_ARRAY_LENGTH(held); i++) free(held[i]);
  return has_memory;
}

static int is_block_side(int side, int length) {
  return side >= 1 && side <= Py_MIN(length, LARGEST_BLOCK) && !(side & (side - 1));
}

static PyObject *binned_then_filtered(PyObject *Py_UNUSED(module), PyObject *arguments) {
  Py_buffer frame;
  int height, width, across, down, size, bgr, done;
  if (!PyArg_ParseTuple(arguments, "y*(ii)(ii)ip", &frame, &height, &width, &across, &down, &size,
                        &bgr)) {
    return NULL;
  }
  PyObject *result = NULL;
  if (!is_block_side(across, width) || !is_block_side(down, height) || size < 1 ||
      Py_MAX(size, Py_MAX(width, height)) > LONGEST_SIDE || frame.len != 3LL * width * height) {
    PyErr_SetString(PyExc_ValueError, "the frame, its shape and its blocks do not agree");
  } else if ((result = PyByteArray_FromStringAndSize(NULL, (Py_ssize_t)3 * size * size))) {
    uint8_t *to = (uint8_t *)PyByteArray_AsString(result);
    Py_BEGIN_ALLOW_THREADS;
    done = resize(frame.buf, 3 * width, width / across, height / down, across, down, size,
                  bgr ? 2 : 0, to);
    Py_END_ALLOW_THREADS;
    if (!done) Py_SETREF(result, PyErr_NoMemory());
  }
  PyBuffer_Release(&frame);
  return result;
}

static PyMethodDef functions[] = {
    {"binned_then_filtered", binned_then_filtered, METH_VARARGS, NULL},
    {NULL},
};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "_resize", NULL, 0, functions};

PyMODINIT_FUNC PyInit__resize(void) { return PyModuleDef_Init(&module); }
