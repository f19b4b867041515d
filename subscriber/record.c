#include "subscriber/record.h"

#include <string.h>

enum {
    COUNT,
    FLAGS,
    SPAN_ID,
    SPAN_BEGAN,
    SPAN_LOST,
    MARK_TIME,
    MARK_ID,
    FIRST,
    POSITION,
    RECEIVED_AT,
    NUMBERS,
};

enum {
    FLAG_PASSIVE = 1 << 0,
    FLAG_ENDED = 1 << 1,
    FLAG_FROM_STREAM = 1 << 2,
    KEPT_OF_OVERSIZE = 4096,
};

static size_t kept_size(size_t size)
{
    return size > REPORT_MAX_SIZE ? KEPT_OF_OVERSIZE : size;
}

size_t record_add_stretch(GString *record, const Stretch *stretch)
{
    gint64 numbers[NUMBERS] = {
        [FLAGS] = (stretch->passive ? FLAG_PASSIVE : 0) | (stretch->span.ended ? FLAG_ENDED : 0) |
                  (stretch->from_stream ? FLAG_FROM_STREAM : 0),
        [SPAN_ID] = stretch->span.id,
        [SPAN_BEGAN] = stretch->span.began,
        [SPAN_LOST] = stretch->span.lost,
        [MARK_TIME] = stretch->mark.time,
        [MARK_ID] = stretch->mark.id,
        [FIRST] = stretch->first,
        [POSITION] = stretch->position,
        [RECEIVED_AT] = stretch->received_at,
    };
    for (int i = 0; i < NUMBERS; i++)
        numbers[i] = GINT64_TO_LE(numbers[i]);
    size_t offset = record->len;
    g_string_append_len(record, (const char *)numbers, sizeof numbers);
    g_string_append_c(g_string_append(record, stretch->span.channel), '\0');
    g_string_append_c(g_string_append(record, stretch->span.cause), '\0');
    g_string_append_c(g_string_append(record, stretch->reads ? stretch->reads : ""), '\0');
    return offset;
}

void record_add_message(GString *record, size_t stretch_offset, const char *bytes, size_t size)
{
    gint64 count;
    memcpy(&count, record->str + stretch_offset, sizeof count);
    count = GINT64_TO_LE(GINT64_FROM_LE(count) + 1);
    memcpy(record->str + stretch_offset, &count, sizeof count);

    guint32 stored_size = GUINT32_TO_LE(MIN(size, G_MAXUINT32));
    g_string_append_len(record, (const char *)&stored_size, sizeof stored_size);
    g_string_append_len(record, bytes, (gssize)kept_size(size));
}

const char *record_read_message(const char *at, Report *report)
{
    guint32 size;
    memcpy(&size, at, sizeof size);
    report->sent_size = GUINT32_FROM_LE(size);
    report->payload = at + sizeof size;
    report->payload_size = kept_size(report->sent_size);
    return report->payload + report->payload_size;
}

const char *record_read_stretch(const char *at, Stretch *stretch)
{
    gint64 numbers[NUMBERS];
    memcpy(numbers, at, sizeof numbers);
    for (int i = 0; i < NUMBERS; i++)
        numbers[i] = GINT64_FROM_LE(numbers[i]);
    const char *channel = at + sizeof numbers;
    const char *cause = strchr(channel, '\0') + 1;
    const char *reads = strchr(cause, '\0') + 1;
    *stretch = (Stretch){
        .span = {.id = numbers[SPAN_ID],
                 .channel = channel,
                 .began = numbers[SPAN_BEGAN],
                 .ended = numbers[FLAGS] & FLAG_ENDED,
                 .cause = cause,
                 .lost = numbers[SPAN_LOST]},
        .passive = numbers[FLAGS] & FLAG_PASSIVE,
        .from_stream = numbers[FLAGS] & FLAG_FROM_STREAM,
        .reads = *reads ? reads : NULL,
        .mark = {numbers[MARK_TIME], numbers[MARK_ID]},
        .first = numbers[FIRST],
        .count = numbers[COUNT],
        .position = numbers[POSITION],
        .received_at = numbers[RECEIVED_AT],
        .messages = strchr(reads, '\0') + 1,
    };
    at = stretch->messages;
    Report skipped;
    for (gint64 i = 0; i < stretch->count; i++)
        at = record_read_message(at, &skipped);
    return at;
}
