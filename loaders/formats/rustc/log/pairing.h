// Pairs rows with columns, one to one, at nearly the least total cost. A row may stay alone, at a cost of its own.
#pragma once

#include "core/base/vec.h"

typedef struct {
    uint32_t column;
    float cost;
} PairingOption;

typedef struct {
    size_t first_option;
    float cost_alone;
} PairingRow;

// A zeroed pairing is empty and ready.
typedef struct {
    VEC(PairingRow) rows;
    VEC(PairingOption) options;
} Pairing;

void pairing_add_row(Pairing *pairing, float cost_alone);

// Lets the last row have that column. Costs are not negative, and differences below 0.02 may be ignored.
void pairing_allow(Pairing *pairing, uint32_t column, float cost);

// Releases the pairing. Returns each row's column or NO_ID, to be released with free().
uint32_t *pairing_solve(Pairing *pairing, size_t columns);
