/* Linear layers and attention, with their products in 16-bit integers. dense.py lays out the filters. */
#include "products.h"

enum { BLOCK = 48 }; /* rows at once */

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

/* The softmax over all keys so far, with a query in each lane (Milakov and Gimelshein, 2018). */
typedef struct {
    vec top[COLUMNS], total[COLUMNS], sum[RUN][COLUMNS];
} Softmax;

/* Takes in the scores of RUN keys, and lays out their weights as filters, with one unit a query. */
INLINE void weigh(vec scores[][COLUMNS], Softmax *softmax, pairs weights[][COLUMNS], vec *units, vec *shrink) {
    const float largest = 8000, shift = 0x1.8p23f; /* RUN weights of this size have a length under 2^16 */
    for (int j = 0; j < COLUMNS; j++) {
        vec best = scores[0][j], total = {0};
        for (int key = 0; key < RUN; key += 2) best = maximum(best, maximum(scores[key][j], scores[key + 1][j]));
        const vec top = maximum(best, softmax->top[j]);
        for (int key = 0; key < RUN / 2; key++) {
            const vec low = decay(scores[key][j] - best), high = decay(scores[key + RUN / 2][j] - best);
            total += low + high;
            weights[key][j] = ((pairs)(low * largest + shift) & 0xFFFF) | (pairs)(high * largest + shift) << 16;
        }
        const vec share = decay(best - top);
        units[j] = share / largest, shrink[j] = decay(softmax->top[j] - top);
        softmax->total[j] = softmax->total[j] * shrink[j] + total * share, softmax->top[j] = top;
    }
}

ptrdiff_t attention_workspace(ptrdiff_t tokens) { return 2 * (tokens + 2 * RUN) * (RUN + 1); }

/* One head of RUN channels: softmax(queries x keys / sqrt(RUN)) x values, for inputs whose rows lie `stride` apart.
 * All is transposed, so that PANEL queries fill the lanes and the softmax needs no sum across them. */
void attend(const float *queries, const float *keys, const float *values, float *output, float *workspace,
            ptrdiff_t tokens, ptrdiff_t stride, ptrdiff_t output_stride) {
    enum { PADDED = (RUN + ROWS - 1) / ROWS * ROWS };
    const ptrdiff_t room = tokens + 2 * RUN;
    float *key_rows = workspace, *value_rows = key_rows + room * RUN;
    float *key_steps = value_rows + room * RUN, *value_steps = key_steps + room;
    __builtin_memset(workspace, 0, 4 * attention_workspace(tokens));
    round_rows(keys, stride, tokens, RUN, key_rows, key_steps);
    for (ptrdiff_t token = 0; token < tokens; token++)
        for (int c = 0; c < RUN; c++)
            value_rows[(token / RUN * RUN + c) * RUN + token % RUN] = values[token * stride + c];
    round_runs(value_rows, room, value_steps);

    for (ptrdiff_t first = 0; first < tokens; first += PANEL) {
        const ptrdiff_t count = tokens - first < PANEL ? tokens - first : PANEL;
        float rounded[(PANEL + ROWS) * RUN], asked_steps[PANEL + ROWS] = {0};
        pair asked[RUN / 2][PANEL] __attribute__((aligned(64))) = {0};
        round_rows(queries + first * stride, stride, count, RUN, rounded, asked_steps);
        for (int query = 0; query < count; query++) {
            asked_steps[query] /= __builtin_sqrtf(RUN);
            for (int c = 0; c < RUN / 2; c++) asked[c][query] = ((pair *)rounded)[query * RUN / 2 + c];
        }
        Softmax softmax __attribute__((aligned(64))) = {0};
        for (int j = 0; j < COLUMNS; j++) softmax.top[j] -= __builtin_inff();
        for (ptrdiff_t at = 0; at < tokens; at += RUN) {
            vec product[PADDED][COLUMNS] __attribute__((aligned(64))), units[COLUMNS], shrink[COLUMNS];
            pairs weights[RUN / 2][COLUMNS] __attribute__((aligned(64)));
            multiply_rounded(key_rows + at * RUN / 2, key_steps + at, (pair *)asked, asked_steps, (float *)product,
                             RUN, RUN, PANEL, RUN * RUN / 2);
            for (ptrdiff_t absent = tokens - at; absent < RUN; absent++)
                for (int j = 0; j < COLUMNS; j++) product[absent][j] = (vec){0} - __builtin_inff();
            weigh(product, &softmax, weights, units, shrink);
            multiply_rounded(value_rows + at * RUN / 2, value_steps + at, (pair *)weights, (float *)units,
                             (float *)product, RUN, RUN, PANEL, RUN * RUN / 2);
            for (int c = 0; c < RUN; c++)
                UNROLL for (int j = 0; j < COLUMNS; j++)
                    softmax.sum[c][j] = softmax.sum[c][j] * shrink[j] + product[c][j];
        }
        for (int c = 0; c < RUN; c++)
            for (int j = 0; j < COLUMNS; j++) softmax.sum[c][j] /= softmax.total[j];
        for (int query = 0; query < count; query++)
            for (int c = 0; c < RUN; c++)
                output[(first + query) * output_stride + c] = ((float *)softmax.sum[c])[query];
    }
}
