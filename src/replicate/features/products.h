/* Matrix products with filters that are laid out beforehand, in float32 or in 16-bit integers. */
#include <stddef.h>
#if defined(__AVX2__)
#include <immintrin.h>
#endif

/* ROWS x COLUMNS accumulators fill the vector registers. */
#if defined(__AVX512F__)
enum { LANES = 16, COLUMNS = 4 };
#elif defined(__AVX__)
enum { LANES = 8, COLUMNS = 2 };
#elif defined(__aarch64__)
enum { LANES = 4, COLUMNS = 4 };
#else
enum { LANES = 4, COLUMNS = 2 };
#endif
enum { ROWS = 6, PANEL = LANES * COLUMNS, RUN = 64 };

typedef float vec __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int mask __attribute__((vector_size(4 * LANES)));
typedef unsigned pairs __attribute__((vector_size(4 * LANES), aligned(4), may_alias)); /* two int16 a lane */
typedef unsigned pair __attribute__((may_alias));
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 8")

INLINE vec maximum(vec a, vec b) {
#if defined(__AVX512F__)
    return _mm512_max_ps(a, b);
#elif defined(__AVX2__)
    return _mm256_max_ps(a, b);
#else
    mask larger = a > b;
    return (vec)((larger & (mask)a) | (~larger & (mask)b));
#endif
}

/* product (tiles, outputs) = data (tiles, inputs) x filters. Meanwhile the next panel of filters and the data
 * `slot` floats ahead are fetched at an even pace: waiting for memory would otherwise take as long as the arithmetic.
 * `data` and `product` must have room for a whole number of groups of ROWS. */
static __attribute__((noinline)) void multiply(const float *data, const float *filters, float *product,
                                               ptrdiff_t tiles, ptrdiff_t inputs, ptrdiff_t outputs, ptrdiff_t slot) {
    const ptrdiff_t groups = (tiles + ROWS - 1) / ROWS;
    const ptrdiff_t filter_pace = (2 * 4 * PANEL + groups - 1) / groups;
    const ptrdiff_t data_pace = (2 * 4 * ROWS * PANEL + outputs - 1) / outputs;
    const char *next_data = (const char *)(data + slot);
    for (ptrdiff_t column = 0; column < outputs; column += PANEL, filters += inputs * PANEL) {
        const char *next_filters = (const char *)(filters + inputs * PANEL);
        for (ptrdiff_t row = 0; row < tiles; row += ROWS) {
            vec sum[ROWS][COLUMNS] = {0};
            const float *rows = data + row * inputs;
            for (ptrdiff_t pair = 0; pair < inputs; pair += 2) {
                __builtin_prefetch(next_filters, 0, 2), next_filters += filter_pace;
                __builtin_prefetch(next_data, 0, 2), next_data += data_pace;
                UNROLL for (int k = 0; k < 2; k++)
                    UNROLL for (int i = 0; i < ROWS; i++)
                        UNROLL for (int j = 0; j < COLUMNS; j++)
                            sum[i][j] += rows[i * inputs + pair + k] * ((const vec *)(filters + (pair + k) * PANEL))[j];
            }
            UNROLL for (int i = 0; i < ROWS; i++)
                UNROLL for (int j = 0; j < COLUMNS; j++)
                    ((vec *)(product + (row + i) * outputs + column))[j] = sum[i][j];
        }
    }
}

/* sum + a.low * b.low + a.high * b.high in each lane. With VNNI that is one instruction for two products. */
INLINE mask add_products(mask sum, pairs a, pairs b) {
#if defined(__AVX512VNNI__)
    return (mask)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)a, (__m512i)b);
#elif defined(__AVX512BW__)
    return sum + (mask)_mm512_madd_epi16((__m512i)a, (__m512i)b);
#elif defined(__AVX2__) && !defined(__AVX512F__)
    return sum + (mask)_mm256_madd_epi16((__m256i)a, (__m256i)b);
#else
    return sum + ((mask)(a << 16) >> 16) * ((mask)(b << 16) >> 16) + ((mask)a >> 16) * ((mask)b >> 16);
#endif
}

/* Rounds each RUN of channels to int16 in place, pairing channel c with c + RUN / 2, and notes its unit. A run's
 * length becomes under 2^15 and a filter's under 2^16, so that no inner product can overflow 32 bits. */
INLINE void round_runs(float *data, ptrdiff_t runs, float *steps) {
    typedef float quad __attribute__((vector_size(16)));
    enum { HALF = RUN / 2 / LANES };
    for (ptrdiff_t run = 0; run < runs; run++) {
        const vec *x = (const vec *)(data + run * RUN);
        union { vec whole; quad parts[LANES / 4]; } squares = {0};
        UNROLL for (int c = 0; c < 2 * HALF; c++) squares.whole += x[c] * x[c];
        quad four = squares.parts[0];
        UNROLL for (int part = 1; part < LANES / 4; part++) four += squares.parts[part];
        steps[run] = __builtin_sqrtf((four[0] + four[2]) + (four[1] + four[3])) * (1.f / 32700) + 1e-15f;
    }
    for (ptrdiff_t run = 0; run < runs; run++) {
        const vec *x = (const vec *)(data + run * RUN);
        const float gain = 1 / steps[run], shift = 0x1.8p23f; /* adding it leaves the integer in the low bits */
        UNROLL for (int c = 0; c < HALF; c++)
            ((pairs *)data)[run * HALF + c] =
                ((pairs)(x[c] * gain + shift) & 0xFFFF) | (pairs)(x[HALF + c] * gain + shift) << 16;
    }
}

/* As `multiply`, on the output of `round_runs`: in integers over each run, and in float32 across the runs. */
static __attribute__((noinline)) void multiply_rounded(const float *data, const float *steps, const pair *filters,
                                                       const float *filter_steps, float *product, ptrdiff_t tiles,
                                                       ptrdiff_t inputs, ptrdiff_t outputs, ptrdiff_t slot) {
    const ptrdiff_t groups = (tiles + ROWS - 1) / ROWS, runs = inputs / RUN, width = inputs / 2;
    const ptrdiff_t filter_pace = (2 * 4 * PANEL + groups - 1) / groups;
    const ptrdiff_t data_pace = (4 * 4 * ROWS * PANEL + outputs - 1) / outputs;
    const char *next_data = (const char *)(data + slot);
    for (ptrdiff_t column = 0; column < outputs; column += PANEL, filters += width * PANEL) {
        const char *next_filters = (const char *)(filters + width * PANEL);
        for (ptrdiff_t row = 0; row < tiles; row += ROWS)
            for (ptrdiff_t run = 0; run < runs; run++) {
                mask sum[ROWS][COLUMNS] = {0};
                const pair *rows = (const pair *)data + row * width + run * RUN / 2;
                const pairs *columns = (const pairs *)(filters + run * RUN / 2 * PANEL);
                _Pragma("GCC unroll 2") for (int k = 0; k < RUN / 2; k++) {
                    if (k & 1) __builtin_prefetch(next_filters, 0, 2), next_filters += filter_pace;
                    else __builtin_prefetch(next_data, 0, 2), next_data += data_pace;
                    UNROLL for (int i = 0; i < ROWS; i++)
                        UNROLL for (int j = 0; j < COLUMNS; j++)
                            sum[i][j] =
                                add_products(sum[i][j], (pairs){0} + rows[i * width + k], columns[k * COLUMNS + j]);
                }
                const vec *units = (const vec *)(filter_steps + column * runs + run * PANEL);
                UNROLL for (int i = 0; i < ROWS; i++) {
                    vec *at = (vec *)(product + (row + i) * outputs + column);
                    const float step = steps[(row + i) * runs + run];
                    UNROLL for (int j = 0; j < COLUMNS; j++) {
                        vec part = __builtin_convertvector(sum[i][j], vec) * units[j];
                        at[j] = run ? part * step + at[j] : part * step;
                    }
                }
            }
    }
}
