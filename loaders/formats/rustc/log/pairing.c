// An auction: a row without a column bids for its best one, raising the price by its lead over the second best.
#include "loaders/formats/rustc/log/pairing.h"

#include "core/base/memory.h"

#define LEAST_RAISE 0.02f

void pairing_add_row(Pairing *pairing, float cost_alone) {
    vec_push(&pairing->rows, (PairingRow){pairing->options.count, cost_alone});
}

void pairing_allow(Pairing *pairing, uint32_t column, float cost) {
    if (cost < vec_last(&pairing->rows).cost_alone)
        vec_push(&pairing->options, (PairingOption){column, cost});
}

// Returns the column that the row takes, or NO_ID.
static uint32_t bid(const Pairing *pairing, uint32_t row, float *prices) {
    size_t end = row + 1 < pairing->rows.count ? pairing->rows.items[row + 1].first_option : pairing->options.count;
    float best = pairing->rows.items[row].cost_alone, second = best;
    uint32_t column = NO_ID;
    for (size_t i = pairing->rows.items[row].first_option; i < end; i++) {
        PairingOption option = pairing->options.items[i];
        float cost = option.cost + prices[option.column];
        second = MIN(second, MAX(best, cost));
        if (cost < best) {
            best = cost;
            column = option.column;
        }
    }
    if (column != NO_ID)
        prices[column] += second - best + LEAST_RAISE;
    return column;
}

uint32_t *pairing_solve(Pairing *pairing, size_t columns) {
    uint32_t *chosen = ids_new(pairing->rows.count), *holders = ids_new(columns);
    float *prices = memory_zeroed(columns, sizeof *prices);
    for (uint32_t first = 0; first < pairing->rows.count; first++) {
        for (uint32_t row = first; row != NO_ID && (chosen[row] = bid(pairing, row, prices)) != NO_ID;) {
            uint32_t outbid = holders[chosen[row]];
            holders[chosen[row]] = row;
            row = outbid;
        }
    }
    free(holders);
    free(prices);
    vec_free(&pairing->rows);
    vec_free(&pairing->options);
    return chosen;
}
