/* 3x3 convolution (stride 1, zero padding 1) by Winograd's minimal filtering.
 *
 * Lavin and Gray, "Fast algorithms for convolutional neural networks", CVPR 2016. A map is cut into tiles of
 * m x m outputs, m = 4 or 6. Each tile is transformed to (m + 2)^2 positions, at each of which the convolution
 * is one matrix product over channels, and then transformed back. That takes 4 or 5.06 times fewer products.
 *
 * All is in float32, unless a layer has `steps`: its matrix products are then taken in 16-bit integers.
 *
 * Maps are (height, width, channels). A tile's arithmetic does not depend on which tiles share its block, so
 * a map gives the same bits alone or packed with others. winograd.py lays out the filters.
 */
#include "products.h"

enum { MAX_SIDE = 8, STEM = 64, MAX_CHANNELS = 2048, LINE = 16 };

typedef struct {
    const float *input;
    float *output;
    ptrdiff_t height, width;
} Map;

typedef struct {
    const float *filters; /* (positions, outputs / PANEL, inputs, PANEL), already transformed */
    const float *steps;   /* NULL, or (positions, outputs / PANEL, inputs / RUN, PANEL): the int16 filters' units */
    const float *bias;    /* (outputs,) */
    const float *stem;    /* NULL, or (27 + 1, STEM): weights and bias of an RGB convolution with ReLU to run first */
    ptrdiff_t inputs, outputs, m, block, relu, pool;
} Layer;

typedef struct {
    const Map *map;
    ptrdiff_t top, left;
} Tile;

static const float zeros[MAX_CHANNELS];

int panel_width(void) { return PANEL; }

/* B^T d, for the interpolation points 0, +-1, +-2 and, at m = 6, +-1/2. */
INLINE void forward(int m, const vec *d, vec *r) {
    if (m == 4) {
        vec a = d[4] - 4 * d[2], b = d[3] - 4 * d[1], c = d[4] - d[2], e = d[3] - d[1];
        r[0] = 4 * d[0] - 5 * d[2] + d[4];
        r[1] = a + b, r[2] = a - b, r[3] = c + 2 * e, r[4] = c - 2 * e;
        r[5] = 4 * d[1] - 5 * d[3] + d[5];
    } else {
        vec a = d[2] + d[6] - 4.25f * d[4], b = d[1] + d[5] - 4.25f * d[3];
        vec c = d[6] + 0.25f * d[2] - 1.25f * d[4], e = 0.5f * d[1] - 2.5f * d[3] + 2 * d[5];
        vec f = d[6] + 4 * d[2] - 5 * d[4], g = 2 * d[1] - 2.5f * d[3] + 0.5f * d[5];
        r[0] = d[0] - d[6] + 5.25f * (d[4] - d[2]);
        r[1] = a + b, r[2] = a - b, r[3] = c + e, r[4] = c - e, r[5] = f + g, r[6] = f - g;
        r[7] = d[7] - d[1] + 5.25f * (d[3] - d[5]);
    }
}

/* A^T d. */
INLINE void backward(int m, const vec *d, vec *r) {
    vec a = d[1] + d[2], b = d[1] - d[2], c = d[3] + d[4], e = d[3] - d[4];
    if (m == 4) {
        r[0] = d[0] + a + c, r[1] = b + 2 * e, r[2] = a + 4 * c, r[3] = b + 8 * e + d[5];
    } else {
        vec f = d[5] + d[6], g = d[5] - d[6];
        r[0] = d[0] + a + c + 32 * f, r[1] = b + 2 * e + 16 * g, r[2] = a + 4 * c + 8 * f;
        r[3] = b + 8 * e + 4 * g, r[4] = a + 16 * c + 2 * f, r[5] = d[7] + b + 32 * e + g;
    }
}

INLINE const float *pixel(const Map *map, ptrdiff_t y, ptrdiff_t x, ptrdiff_t channels) {
    int inside = y >= 0 && y < map->height && x >= 0 && x < map->width;
    return inside ? map->input + (y * map->width + x) * channels : zeros;
}

/* The stem's output under one tile. Computing it here keeps the network's largest map out of memory. */
INLINE void run_stem(int m, const float *stem, Tile tile, float patch[MAX_SIDE][MAX_SIDE][STEM]) {
    float rgb[MAX_SIDE + 2][3 * (MAX_SIDE + 2)];
    for (int y = 0; y < m + 4; y++)
        for (int x = 0; x < m + 4; x++)
            __builtin_memcpy(&rgb[y][3 * x], pixel(tile.map, tile.top + y - 2, tile.left + x - 2, 3), 12);
    enum { WIDE = COLUMNS / 2 };
    int offsets[27]; /* If GCC can see that taps overlap, it keeps pixels in registers and spills the sums. */
    for (int tap = 0; tap < 27; tap++) offsets[tap] = tap / 9 * 3 * (MAX_SIDE + 2) + tap % 9;
    for (int y = 0; y < m + 2; y++)
        for (int c = 0; c < STEM; c += WIDE * LANES) {
            vec sum[MAX_SIDE][WIDE];
            UNROLL for (int x = 0; x < m + 2; x++)
                UNROLL for (int j = 0; j < WIDE; j++) sum[x][j] = ((const vec *)(stem + 27 * STEM + c))[j];
            _Pragma("GCC unroll 1") for (int tap = 0; tap < 27; tap++) {
                const float *first = &rgb[y][0] + offsets[tap];
                UNROLL for (int x = 0; x < m + 2; x++)
                    UNROLL for (int j = 0; j < WIDE; j++)
                        sum[x][j] += first[3 * x] * ((const vec *)(stem + tap * STEM + c))[j];
            }
            UNROLL for (int x = 0; x < m + 2; x++)
                UNROLL for (int j = 0; j < WIDE; j++) ((vec *)&patch[y][x][c])[j] = maximum(sum[x][j], (vec){0});
        }
}

INLINE void transform_input(int m, const Layer *layer, Tile tile, float *target, ptrdiff_t slot) {
    const int side = m + 2;
    const ptrdiff_t inputs = layer->inputs;
    const float *source[MAX_SIDE][MAX_SIDE];
    float patch[MAX_SIDE][MAX_SIDE][STEM] __attribute__((aligned(64)));
    if (layer->stem) run_stem(m, layer->stem, tile, patch);
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++) {
            source[y][x] = pixel(tile.map, tile.top + y - 1, tile.left + x - 1, layer->stem ? 3 : inputs);
            if (layer->stem && source[y][x] != zeros) source[y][x] = patch[y][x];
        }
    for (ptrdiff_t c = 0; c < inputs; c += LANES) {
        vec half[MAX_SIDE][MAX_SIDE], d[MAX_SIDE], r[MAX_SIDE];
        for (int y = 0; y < side; y++) {
            UNROLL for (int x = 0; x < side; x++) {
                d[x] = *(const vec *)(source[y][x] + c);
                __builtin_prefetch(source[y][x] + c + 2 * LINE, 0, 2);
            }
            forward(m, d, r);
            UNROLL for (int x = 0; x < side; x++) half[x][y] = r[x];
        }
        for (int x = 0; x < side; x++) {
            forward(m, half[x], r);
            UNROLL for (int y = 0; y < side; y++) {
                float *at = target + (y * side + x) * slot + c;
                *(vec *)at = r[y];
                __builtin_prefetch(at + 2 * LINE, 0, 2);
            }
        }
    }
}

INLINE void transform_output(int m, const Layer *layer, Tile tile, const float *source, ptrdiff_t slot) {
    const int side = m + 2, pool = layer->pool;
    const ptrdiff_t outputs = layer->outputs, height = tile.map->height >> pool, width = tile.map->width >> pool;
    const ptrdiff_t top = tile.top >> pool, left = tile.left >> pool;
    const vec least = (vec){0} - (layer->relu ? 0 : __builtin_inff());
    for (ptrdiff_t c = 0; c < outputs; c += LANES) {
        vec half[MAX_SIDE][MAX_SIDE], result[MAX_SIDE][MAX_SIDE], d[MAX_SIDE], r[MAX_SIDE];
        for (int x = 0; x < side; x++) {
            UNROLL for (int y = 0; y < side; y++) {
                const float *at = source + (y * side + x) * slot + c;
                d[y] = *(const vec *)at;
                __builtin_prefetch(at + 2 * LINE, 0, 2);
            }
            backward(m, d, r);
            UNROLL for (int y = 0; y < m; y++) half[y][x] = r[y];
        }
        for (int y = 0; y < m; y++) backward(m, half[y], result[y]);
        const vec bias = *(const vec *)(layer->bias + c);
        for (int y = 0; y < m >> pool && top + y < height; y++)
            for (int x = 0; x < m >> pool && left + x < width; x++) {
                vec value = !pool ? result[y][x]
                                  : maximum(maximum(result[2 * y][2 * x], result[2 * y][2 * x + 1]),
                                            maximum(result[2 * y + 1][2 * x], result[2 * y + 1][2 * x + 1]));
                float *at = tile.map->output + ((top + y) * width + left + x) * outputs + c;
                *(vec *)at = maximum(least, value + bias);
                __builtin_prefetch(at + 2 * LINE, 0, 2);
            }
    }
}

/* Floats that one position takes in the workspace. The odd cache line spreads positions over the cache's sets. */
static ptrdiff_t slot_size(const Layer *layer) {
    return layer->block * (layer->inputs > layer->outputs ? layer->inputs : layer->outputs) + LINE;
}

ptrdiff_t workspace_size(const Layer *layer) { return ((layer->m + 2) * (layer->m + 2) + 1) * slot_size(layer); }

/* Position p reads slot p + 1 and writes slot p, which the position before it has just left in the cache. */
INLINE void run_block(int m, const Layer *layer, const Tile *tiles, ptrdiff_t count, float *workspace) {
    const ptrdiff_t slot = slot_size(layer), inputs = layer->inputs, outputs = layer->outputs;
    for (ptrdiff_t t = 0; t < count; t++) transform_input(m, layer, tiles[t], workspace + slot + t * inputs, slot);
    for (int p = 0; p < (m + 2) * (m + 2); p++) {
        float *data = workspace + (p + 1) * slot;
        __builtin_memset(data + count * inputs, 0, (ROWS - 1 - (count - 1) % ROWS) * inputs * 4);
        const ptrdiff_t at = p * inputs * outputs;
        if (layer->steps) {
            const ptrdiff_t runs = (count + ROWS - 1) / ROWS * ROWS * inputs / RUN;
            float steps[runs];
            round_runs(data, runs, steps);
            multiply_rounded(data, steps, (const pair *)layer->filters + at / 2, layer->steps + at / RUN, data - slot,
                             count, inputs, outputs, slot);
        } else multiply(data, layer->filters + at, data - slot, count, inputs, outputs, slot);
    }
    for (ptrdiff_t t = 0; t < count; t++) transform_output(m, layer, tiles[t], workspace + t * outputs, slot);
}

static ptrdiff_t tiles_along(const Layer *layer, ptrdiff_t length) {
    return ((length >> layer->pool << layer->pool) + layer->m - 1) / layer->m;
}

void convolve(const Layer *layer, const Map *maps, ptrdiff_t map_count, float *workspace) {
    ptrdiff_t left = 0, count = 0;
    for (const Map *map = maps; map < maps + map_count; map++)
        left += tiles_along(layer, map->height) * tiles_along(layer, map->width);
    if (!left) return;
    /* Blocks of even size: a small last one would read all the filters for little work. */
    const ptrdiff_t blocks = (left + layer->block - 1) / layer->block;
    const ptrdiff_t size = ((left + blocks - 1) / blocks + ROWS - 1) / ROWS * ROWS;
    Tile tiles[size];
    for (const Map *map = maps; map < maps + map_count; map++)
        for (ptrdiff_t y = 0; y < tiles_along(layer, map->height); y++)
            for (ptrdiff_t x = 0; x < tiles_along(layer, map->width); x++) {
                tiles[count++] = (Tile){map, y * layer->m, x * layer->m};
                if (--left && count < size) continue;
                if (layer->m == 4) run_block(4, layer, tiles, count, workspace);
                else run_block(6, layer, tiles, count, workspace);
                count = 0;
            }
}
