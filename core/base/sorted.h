// The one binary search.
#pragma once

#include <stddef.h>

// How many of the first `count` indexes satisfy `is_before`, an expression in `index` that is true up to some index and
// false from there on. So sorted_rank(count, i, rows[i].start <= address) is one past the last row that starts at or
// below the address.
#define sorted_rank(count, index, is_before)                                                                           \
    __extension__({                                                                                                    \
        size_t rank_low = 0, rank_high = (count);                                                                      \
        while (rank_low < rank_high) {                                                                                 \
            size_t index = rank_low + (rank_high - rank_low) / 2;                                                      \
            if (is_before)                                                                                             \
                rank_low = index + 1;                                                                                  \
            else                                                                                                       \
                rank_high = index;                                                                                     \
        }                                                                                                              \
        rank_low;                                                                                                      \
    })
