// Fetches what a profile's modules lack into caches, where new Binaries find it. Nothing is asked of a server that the
// caller has not listed, and a file enters a cache only whole and verified.
#pragma once

#include "core/query/problems.h"
#include "loaders/binaries/locate/search_paths.h"

// In the order in which they are asked.
typedef enum {
    SERVER_HOST, // The machine that the profile itself came from.
    SERVER_DEBUGINFOD,
    SERVER_SYMBOLS,
} ServerKind;

typedef struct {
    ServerKind kind;
    char *address;
    bool is_public; // The user did not name it, so it is asked only about the system's own modules.
} Server;

typedef VEC(Server) Servers;

// The servers that the command line asks for: the hosts of HOST:PATH files, DEBUGINFOD_URLS if `debuginfod`, and each
// --symbol-server.
Servers servers_asked_for(const PathList *files, bool debuginfod, const PathList *symbol_servers);

// Adds the ones that the user may agree to: those of DEBUGINFOD_URLS and _NT_SYMBOL_PATH, or else the public ones.
// It touches no file.
void servers_add_usual(Servers *servers);

// Leaves those that could cure one of the problems, or have files of `preferred`, which may be NO_ID. It touches no
// file.
void servers_keep_useful(Servers *servers, const Analysis *analysis, const Problem *problems, size_t count,
                         ModuleId preferred);

// Adds their hosts' names, without the passwords and tokens that an address can hold.
void servers_describe(const Servers *servers, StrBuf *out);

void servers_free(Servers *servers);

// One go at a list of servers. It remembers what it has asked for and which servers it has given up. Only one may fetch
// at a time.
typedef struct Fetcher Fetcher;

// Takes over the servers. `preferred` is NO_ID, or a module to ask for first, even if it only lacks lines.
Fetcher *fetcher_new(Servers *servers, ModuleId preferred);

// Asks for the modules that have not been asked for, costliest first. Returns true if something arrived: read the
// profile again and call this with the new analysis, as longer stacks can show further modules. With `hurry` it returns
// within a few seconds of an arrival, so that a long queue holds nothing back. It notices a cancel within 50 ms.
bool fetcher_run(Fetcher *fetcher, const Analysis *analysis, bool hurry, Progress *progress);

// Adds a line for each thing to tell of the runs so far, troubles first; `brief` names fewer modules. Returns
// whether a server was at fault.
bool fetcher_describe(const Fetcher *fetcher, bool brief, StrBuf *out);

// Accepts NULL.
void fetcher_free(Fetcher *fetcher);
