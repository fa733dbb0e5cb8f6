/* Linear layers and attention, with their products in 16-bit integers. dense.py lays out the operands. */
#include "products.h"

enum { BLOCK = 48, WIDE = RUN / LANES }; /* rows at once; vectors in a run */

/* e^x for x <= 0, to six digits. It stops at e^-30, whose square is not yet denormal. */
INLINE vec decay(vec x) {
    const vec twos = maximum(x, (vec){0} - 30) * 1.44269504f, shifted = twos + 0x1.8p23f;
    const vec f = twos - (shifted - 0x1.8p23f);
    const vec power = 1 + f * (.693147f + f * (.2402212f + f * (.05550713f + f * (.00967554f + f * .00132765f))));
    return (vec)((pairs)power + ((pairs)shifted << 23));
}

/* x Phi(x), with erfc from Abramowitz and Stegun's formula 7.1.26. */
INLINE vec gelu(vec x) {
    const vec size = maximum(x, -x), t = 1 / (1 + .2316419f * size);
    const vec tail = t * (.127414796f + t * (-.142248368f + t * (.710706871f + t * (-.726576014f + t * .530702715f))));
    return maximum(x, (vec){0}) - size * tail * decay(-.5f * x * x);
}

/* `count` rows that lie `stride` apart, rounded. Zeros fill their last group. */
INLINE void round_rows(const float *source, ptrdiff_t stride, ptrdiff_t count, ptrdiff_t length, float *data,
                       float *steps) {
    const ptrdiff_t padded = (count + ROWS - 1) / ROWS * ROWS;
    for (ptrdiff_t row = 0; row < count; row++)
        __builtin_memcpy(data + row * length, source + row * stride, 4 * length);
    __builtin_memset(data + count * length, 0, 4 * (padded - count) * length);
    round_runs(data, padded * length / RUN, steps);
}

int rows_at_once(void) { return BLOCK; }

/* output (rows, outputs) = input (rows, inputs) x filters + bias. The workspace has BLOCK * (inputs + outputs). */
void linear(const float *input, const pair *filters, const float *filter_steps, const float *bias, float *output,
            float *workspace, ptrdiff_t rows, ptrdiff_t inputs, ptrdiff_t outputs, ptrdiff_t with_gelu) {
    float *product = workspace + BLOCK * inputs, steps[BLOCK * inputs / RUN];
    for (ptrdiff_t first = 0; first < rows; first += BLOCK) {
        const ptrdiff_t count = rows - first < BLOCK ? rows - first : BLOCK;
        const float *source = input + first * inputs;
        round_rows(source, inputs, count, inputs, workspace, steps);
        const ptrdiff_t ahead = ((ptrdiff_t)(source + count * inputs) - (ptrdiff_t)workspace) / 4;
        multiply_rounded(workspace, steps, filters, filter_steps, product, count, inputs, outputs, ahead);
        for (ptrdiff_t row = 0; row < count; row++)
            for (ptrdiff_t c = 0; c < outputs; c += LANES) {
                const vec value = *(vec *)(product + row * outputs + c) + *(const vec *)(bias + c);
                *(vec *)(output + (first + row) * outputs + c) = with_gelu ? gelu(value) : value;
            }
    }
}

/* One head of RUN channels: softmax(queries x keys) x values. Keys and values are laid out as filters, RUN tokens at a
 * time. The softmax keeps a running maximum (Milakov and Gimelshein, 2018), so its scores never leave the cache. */
void attend(const float *queries, const pair *keys, const float *key_steps, const pair *values,
            const float *value_steps, float *output, ptrdiff_t tokens, ptrdiff_t query_stride,
            ptrdiff_t output_stride) {
    for (ptrdiff_t first = 0; first < tokens; first += BLOCK) {
        const ptrdiff_t count = tokens - first < BLOCK ? tokens - first : BLOCK;
        vec __attribute__((aligned(64))) asked[BLOCK][WIDE], scores[BLOCK][WIDE], part[BLOCK][WIDE],
            sum[BLOCK][WIDE] = {0}, total[BLOCK] = {0};
        float asked_steps[BLOCK], score_steps[BLOCK], top[BLOCK];
        const ptrdiff_t padded = (count + ROWS - 1) / ROWS * ROWS;
        round_rows(queries + first * query_stride, query_stride, count, RUN, (float *)asked, asked_steps);
        for (int row = 0; row < count; row++) top[row] = -__builtin_inff();
        for (ptrdiff_t at = 0; at < tokens; at += RUN) {
            multiply_rounded((float *)asked, asked_steps, keys + at * RUN / 2, key_steps + at, (float *)scores, count,
                             RUN, RUN, 0);
            for (ptrdiff_t absent = tokens - at; absent < RUN; absent++)
                for (int row = 0; row < count; row++) ((float *)scores[row])[absent] = -__builtin_inff();
            for (int row = 0; row < count; row++) {
                vec most = scores[row][0];
                UNROLL for (int j = 1; j < WIDE; j++) most = maximum(most, scores[row][j]);
                union { mask whole; long long parts[LANES / 2]; } above = {most > top[row]};
                long long any = 0;
                UNROLL for (int j = 0; j < LANES / 2; j++) any |= above.parts[j];
                if (any) {
                    const float before = top[row];
                    for (int lane = 0; lane < LANES; lane++)
                        if (most[lane] > top[row]) top[row] = most[lane];
                    const vec shrink = decay((vec){0} + (before - top[row]));
                    total[row] *= shrink;
                    UNROLL for (int j = 0; j < WIDE; j++) sum[row][j] *= shrink;
                }
                UNROLL for (int j = 0; j < WIDE; j++) total[row] += scores[row][j] = decay(scores[row][j] - top[row]);
            }
            round_runs((float *)scores, padded, score_steps);
            multiply_rounded((float *)scores, score_steps, values + at * RUN / 2, value_steps + at, (float *)part,
                             count, RUN, RUN, 0);
            for (int row = 0; row < count; row++)
                UNROLL for (int j = 0; j < WIDE; j++) sum[row][j] += part[row][j];
        }
        for (int row = 0; row < count; row++) {
            float weight = 0;
            for (int lane = 0; lane < LANES; lane++) weight += total[row][lane];
            UNROLL for (int j = 0; j < WIDE; j++)
                ((vec *)(output + (first + row) * output_stride))[j] = sum[row][j] / weight;
        }
    }
}
