// The data of a 64-bit ELF file that code refers to by address: named objects, and the slots of the global offset
// table, through which position-independent code reaches functions and variables.
#pragma once

#include "loaders/symbols/binary.h"

typedef struct {
    AddressRange range;
    Str name; // As the file spells it.
} DataObject;

typedef struct {
    uint64_t address;
    uint64_t target; // 0 if it lies in another module.
    Str name;        // Empty if the relocation names no symbol.
} LinkSlot;

typedef struct {
    const ElfFile *file;
    VEC(DataObject) objects;
    VEC(LinkSlot) slots;
} DataSymbols;

DataSymbols data_symbols_read(Binary *binary);

// The object that covers an address, or NULL.
const DataObject *data_symbols_object(const DataSymbols *symbols, uint64_t address);

// False unless the address is in the global offset table.
bool data_symbols_slot(const DataSymbols *symbols, uint64_t address, LinkSlot *slot);

void data_symbols_free(DataSymbols *symbols);
