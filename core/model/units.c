#include "core/model/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

PRINTF_LIKE(1, 2) static Figure figure(const char *format, ...) {
    Figure result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

Figure units_count(uint64_t count) {
    Figure digits = figure("%" PRIu64, count), result = {0};
    size_t length = strlen(digits.text), out = 0;
    for (size_t i = 0; i < length; i++) {
        if (i && (length - i) % 3 == 0)
            result.text[out++] = ',';
        result.text[out++] = digits.text[i];
    }
    return result;
}

// Three digits, in the largest of the units that keeps one before the point.
static Figure scaled(double value, const char *const *suffixes, size_t count) {
    size_t step = 0;
    for (; value >= 999.5 && step + 1 < count; step++)
        value /= 1000;
    if (value >= 999999.5)
        return figure("%.0e%s", value, suffixes[step]);
    bool is_whole = step == 0 && value == floor(value);
    int decimals = value >= 9.995 ? 1 : 2;
    if (value >= 99.95 || is_whole)
        decimals = 0;
    return figure("%.*f%s", decimals, value, suffixes[step]);
}

Figure units_weight(double weight, Unit unit) {
    static const char *const times[] = {" ns", " us", " ms", " s"};
    static const char *const sizes[] = {" B", " kB", " MB", " GB", " TB", " PB"};
    static const char *const counts[] = {"", " k", " M", " G", " T", " P"};
    if (unit == UNIT_NANOSECONDS)
        return scaled(weight, times, COUNT_OF(times));
    if (unit == UNIT_BYTES)
        return scaled(weight, sizes, COUNT_OF(sizes));
    if (weight < 999999.5 && (weight >= 1000 || weight == floor(weight)))
        return units_count((uint64_t)round(fmax(weight, 0)));
    return scaled(weight, counts, COUNT_OF(counts));
}

Figure units_percent(double part, double whole) {
    double percent = whole > 0 ? 100 * part / whole : 0;
    if (percent > 0 && percent < 0.05)
        return figure("<0.1%%");
    return percent < 999.95 ? figure("%.1f%%", percent) : figure("%.0f%%", fmin(percent, 1e20));
}

Figure units_share(double part, double whole) {
    if (part <= 0 || whole <= 0)
        return figure("0%%");
    if (part >= whole * (1 - 1e-12))
        return figure("100%%");
    double percent = round(100 * part / whole);
    return percent < 1 ? figure("<1%%") : figure("%.0f%%", fmin(percent, 99));
}

Figure units_ratio(double ratio) {
    static const char *const counts[] = {"", " k", " M", " G", " T", " P"};
    if (ratio > 0 && ratio < 0.0995)
        return ratio < 0.001 ? figure("%.0e", ratio) : figure("%.2g", ratio);
    return ratio < 9.995 ? figure("%.2f", ratio) : scaled(ratio, counts, COUNT_OF(counts));
}

static const char *sign_of(double change) {
    if (change > 0)
        return "+";
    return change < 0 ? "-" : "";
}

Figure units_weight_change(double change, Unit unit) {
    return figure("%s%.24s", sign_of(change), units_weight(fabs(change), unit).text);
}

Figure units_percent_change(double change, double whole) {
    Figure size = units_percent(fabs(change), whole);
    return figure("%s%.24s", sign_of(change), size.text[0] == '<' ? "0.0%" : size.text);
}

Figure units_exact(double value) {
    if (value == floor(value) && fabs(value) < 1e30)
        return figure("%.0f", value + 0.0);
    Figure text = figure("%.17g", value);
    for (int decimals = 1; decimals < 28 && fabs(value) < 1e30; decimals++) {
        text = figure("%.*f", decimals, value);
        if (strtod(text.text, NULL) == value)
            break;
    }
    return text;
}
