// The data of a 64-bit ELF file that code refers to by address: named objects, and the slots of the global offset
// table, through which position-independent code reaches functions and variables.
#pragma once

#include "loaders/binaries/binary.h"

// Data that each thread has a copy of goes by its offset plus this, which is no address of anything else.
#define THREAD_DATA ((uint64_t)1 << 62)

typedef struct {
    AddressRange range;
    Str name; // As the file spells it.
} DataObject;

// What a slot holds. The target of the last two is THREAD_DATA.
typedef enum {
    SLOT_ADDRESS,
    SLOT_THREAD_DISTANCE, // From the thread pointer to the target.
    SLOT_THREAD_INDEX     // What __tls_get_addr finds the target by.
} SlotKind;

typedef struct {
    uint64_t address;
    uint64_t target; // 0 if it lies in another module.
    Str name;        // Empty if the relocation names no symbol.
    SlotKind kind;
} LinkSlot;

typedef struct {
    const ElfFile *file;
    VEC(DataObject) objects;
    VEC(LinkSlot) slots;
    uint64_t thread_end;   // Where the module's THREAD_DATA ends.
    uint64_t thread_image; // The address of its first values in the file.
} DataSymbols;

DataSymbols data_symbols_read(Binary *binary);

// The object that covers an address, or NULL.
const DataObject *data_symbols_object(const DataSymbols *symbols, uint64_t address);

// False unless the address is in the global offset table.
bool data_symbols_slot(const DataSymbols *symbols, uint64_t address, LinkSlot *slot);

void data_symbols_free(DataSymbols *symbols);
