#include "loaders/symbols/advice.h"

void advice_give(Adviser *adviser, Advice *advice) {
    (void)adviser;
    strbuf_add_text(&advice->reason, cause_meaning(advice->cause));
}

void adviser_free(Adviser *adviser) {
    (void)adviser;
}
