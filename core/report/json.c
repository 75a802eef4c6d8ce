#include "core/report/json.h"

#include "core/base/utf8.h"
#include "core/model/units.h"

#include <inttypes.h>
#include <math.h>

static void write_escape(FILE *out, uint32_t character) {
    if (character == '"' || character == '\\')
        fprintf(out, "\\%c", (char)character);
    else if (character == '\n')
        fputs("\\n", out);
    else if (character == UTF8_INVALID || character < 0x10000)
        fprintf(out, "\\u%04" PRIx32, character == UTF8_INVALID ? 0xfffd : character);
    else
        fprintf(out, "\\u%04" PRIx32 "\\u%04" PRIx32, 0xd7c0 + (character >> 10), 0xdc00 + (character & 0x3ff));
}

static void write_string(FILE *out, Str text) {
    fputc('"', out);
    while (text.len) {
        size_t plain = 0;
        while (plain < text.len && text.ptr[plain] >= ' ' && text.ptr[plain] <= '~' && text.ptr[plain] != '"' &&
               text.ptr[plain] != '\\')
            plain++;
        fwrite(text.ptr, 1, plain, out);
        text = str_skip(text, plain);
        if (text.len)
            write_escape(out, utf8_next(&text));
    }
    fputc('"', out);
}

static void begin_value(JsonWriter *writer, const char *key) {
    if (writer->needs_comma)
        fputc(',', writer->out);
    if (key) {
        write_string(writer->out, str_from(key));
        fputc(':', writer->out);
    }
}

static void end_value(JsonWriter *writer) {
    writer->needs_comma = writer->depth > 0;
    if (writer->depth == 0)
        fputc('\n', writer->out);
}

static void open_bracket(JsonWriter *writer, const char *key, char bracket) {
    begin_value(writer, key);
    fputc(bracket, writer->out);
    writer->depth++;
    writer->needs_comma = false;
}

static void close_bracket(JsonWriter *writer, char bracket) {
    fputc(bracket, writer->out);
    writer->depth--;
    end_value(writer);
}

static void write_literal(JsonWriter *writer, const char *key, const char *literal) {
    begin_value(writer, key);
    fputs(literal, writer->out);
    end_value(writer);
}

void jsonw_begin_object(JsonWriter *writer, const char *key) {
    open_bracket(writer, key, '{');
}

void jsonw_end_object(JsonWriter *writer) {
    close_bracket(writer, '}');
}

void jsonw_begin_array(JsonWriter *writer, const char *key) {
    open_bracket(writer, key, '[');
}

void jsonw_end_array(JsonWriter *writer) {
    close_bracket(writer, ']');
}

void jsonw_str(JsonWriter *writer, const char *key, Str text) {
    begin_value(writer, key);
    write_string(writer->out, text);
    end_value(writer);
}

void jsonw_text(JsonWriter *writer, const char *key, const char *text) {
    if (text)
        jsonw_str(writer, key, str_from(text));
    else
        jsonw_null(writer, key);
}

void jsonw_number(JsonWriter *writer, const char *key, double value) {
    Figure digits = units_exact(value);
    write_literal(writer, key, isfinite(value) ? digits.text : "null");
}

void jsonw_integer(JsonWriter *writer, const char *key, uint64_t value) {
    char digits[24];
    snprintf(digits, sizeof digits, "%" PRIu64, value);
    write_literal(writer, key, digits);
}

void jsonw_bool(JsonWriter *writer, const char *key, bool value) {
    write_literal(writer, key, value ? "true" : "false");
}

void jsonw_null(JsonWriter *writer, const char *key) {
    write_literal(writer, key, "null");
}
