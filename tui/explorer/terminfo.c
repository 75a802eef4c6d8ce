#include "tui/explorer/terminfo.h"

#include "core/base/memory.h"

#include <curses.h>
#include <stdlib.h>
#include <term.h>

// This entry, compiled by `tic` and printed by `infocmp -0 -q -Q2 perfwalk`:
//
//  perfwalk|what every terminal emulator of today understands,
//   am, msgr, xenl, colors#8, cols#80, lines#24, pairs#64, bold=\E[1m, civis=\E[?25l, clear=\E[H\E[2J,
//   cnorm=\E[?25h, cr=\r, csr=\E[%i%p1%d;%p2%dr, cub1=^H, cud1=\n, cuf=\E[%p1%dC, cup=\E[%i%p1%d;%p2%dH,
//   cuu1=\E[A, dim=\E[2m, ed=\E[J, el=\E[K, home=\E[H, ind=\n, kmous=\E[<, op=\E[39;49m, rev=\E[7m, ri=\EM,
//   rmcup=\E[?1049l, setab=\E[4%p1%dm, setaf=\E[3%p1%dm, sgr0=\E[m, smcup=\E[?1049h, smul=\E[4m,
static const char built_in[] =
    "b64:GgE7AA8ADwBpAacAcGVyZndhbGt8d2hhdCBldmVyeSB0ZXJtaW5hbCBlbXVsYXRvciBvZiB0b2RheSB1bmRlcnN0YW5kcwAAAQAAAQAAAA"
    "AAAAAAAAFQAP__GAD__________________________wgAQAD_____AAACAP__EwAbAB8A_____yMANAA2ADoAQQD__0MA_____0oA________"
    "__________9OAFMA__9cAP_______2EA__9mAP____9rAG8A______________________________________________________________"
    "______________________________________________________________________________________________________________"
    "_________________3gA__________________________________________-BAIMA__________________________________________"
    "______________________________________________________________________________________________________________"
    "______________________________________________________________________________________________________________"
    "______________________________________________________________________________________________________________"
    "______________________________________________________________________-GAP____________________________________"
    "______________________________________________________________________________________________________________"
    "_____48A________kwCdAA0AG1slaSVwMSVkOyVwMiVkcgAbW0gbWzJKABtbSwAbW0oAG1slaSVwMSVkOyVwMiVkSAAKABtbSAAbWz8yNWwACA"
    "AbWz8yNWgAG1tBABtbMW0AG1s_MTA0OWgAG1sybQAbWzdtABtbNG0AG1ttABtbPzEwNDlsABtbJXAxJWRDAAoAG00AG1szOTs0OW0AG1s8ABtb"
    "MyVwMSVkbQAbWzQlcDElZG0A";

typedef enum {
    ENTRY_MISSING,
    ENTRY_DUMB,
    ENTRY_USABLE
} Entry;

static Entry terminfo_probe(const char *name, FILE *out) {
    int status;
    if (!name || !*name || setupterm(name, fileno(out), &status) != OK)
        return ENTRY_MISSING;
    Entry entry = tigetstr("cup") ? ENTRY_USABLE : ENTRY_DUMB;
    del_curterm(cur_term);
    return entry;
}

// curses takes an entry from memory only through TERMINFO. The user's value is put back for the programs that we run.
static SCREEN *terminfo_start_built_in(FILE *out) {
    const char *own = getenv("TERMINFO");
    char *saved = own ? memory_strdup(own) : NULL;
    setenv("TERMINFO", built_in, 1);
    SCREEN *screen = newterm("perfwalk", out, stdin);
    if (saved)
        setenv("TERMINFO", saved, 1);
    else
        unsetenv("TERMINFO");
    free(saved);
    return screen;
}

SCREEN *terminfo_start(FILE *out) {
    const char *names[] = {getenv("TERM"), "xterm-256color"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        Entry entry = terminfo_probe(names[i], out);
        if (entry != ENTRY_MISSING)
            return entry == ENTRY_USABLE ? newterm(names[i], out, stdin) : NULL;
    }
    return terminfo_start_built_in(out);
}
