// Numbers as people read them. The results are ASCII, and are returned by value: use `units_count(n).text` in place.
#pragma once

#include "core/model/recording.h"

typedef struct {
    char text[32];
} Figure;

// "38,397".
Figure units_count(uint64_t count);

// "15.4 s", "312 ms", "1.20 G", "48.0 MB". At most 8 columns.
Figure units_weight(double weight, Unit unit);

// "61.2%", or "<0.1%" for a part too small to show. At most 6 columns, up to 100%.
Figure units_percent(double part, double whole);

// "88%". Only all is "100%", and only none is "0%".
Figure units_share(double part, double whole);

// "1.43", "0.027", "4e-05" or "12.5 k". At most 6 columns.
Figure units_ratio(double ratio);

// The same as units_weight and units_percent, with a sign.
Figure units_weight_change(double change, Unit unit);
Figure units_percent_change(double change, double whole);

// Every digit that the value needs and no exponent, for other programs to read.
Figure units_exact(double value);
