// The columns of WPA's CPU Usage (Sampled) table, which its flat export and its copied tree share.
#pragma once

#include "loaders/formats/common/roots.h"
#include "loaders/formats/tables/tree_rows.h"
#include "loaders/input/table.h"

enum {
    WPA_STACK,
    WPA_PROCESS,
    WPA_THREAD_ID,
    WPA_THREAD_NAME,
    WPA_COUNT,
    WPA_WEIGHT,
    WPA_SHARE,
    WPA_TIMESTAMP,
    WPA_LINE
};

typedef enum {
    WPA_NONE,
    WPA_WITHOUT_STACKS, // A table from WPA, but of no use to us.
    WPA_FLAT,
    WPA_TREE
} WpaLayout;

WpaLayout wpa_table_layout(const Input *input);

// On failure there is nothing to release.
bool wpa_table_open(Table *table, const Load *load, Error *error);

// A row counts as one sample if the table has no column for its cost. Reports the row and returns false if it is bad.
bool wpa_table_amount(Table *table, Amount *amount);

// Keeps the owner of the rows above where this row's cells are empty. Its texts are the builder's.
// Returns whether the row names a process, in `*process`, and a thread, in `*thread`.
void wpa_table_owner(const Table *table, Builder *builder, Owner *owner, bool *process, bool *thread);

// Prepares the rows for the table's columns, and adds the events for them.
TreeRows wpa_table_rows(const Table *table, Frames *frames);
void wpa_table_emit(const Table *table, const TreeRows *rows);
