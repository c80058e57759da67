#include "policy/journal.h"

#include "policy/gate/record.h"
#include "policy/turn.h"

struct Journal {
    unsigned limit;
    const GateName *gate;
    GQueue lines;
    GHashTable *ends; /* id -> Record, without its strings: of sends that are yet to be reached */
};

static void line_free(gpointer data)
{
    JournalLine *line = data;

    g_free(line->host);
    g_free(line->text);
    g_free(line);
}

Journal *journal_new(unsigned limit, const GateName *gate)
{
    Journal *journal = g_new(Journal, 1);

    *journal = (Journal){limit, gate, G_QUEUE_INIT,
                         g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free)};
    return journal;
}

void journal_free(Journal *journal)
{
    g_queue_clear_full(&journal->lines, line_free);
    g_hash_table_unref(journal->ends);
    g_free(journal);
}

static JournalLine *add_line(Journal *journal, JournalKind kind, const Record *record,
                             const char *text)
{
    JournalLine *line = g_new(JournalLine, 1);

    *line = (JournalLine){kind,         record->stamp.wall,          g_strdup(record->host),
                          record->port, g_utf8_make_valid(text, -1), .outcome = ""};
    g_queue_push_head(&journal->lines, line);
    return line;
}

static void add_send(Journal *journal, const Record *send)
{
    const Record *end = g_hash_table_lookup(journal->ends, &send->id);

    if (!end || end->kind == RECORD_END) {
        JournalLine *line = add_line(journal, JOURNAL_SEND, send, send->text);

        if (!end) {
            line->outcome = "unended";
        } else if (end->code == ENDING_ANSWERED) {
            line->outcome = "answered";
            line->status = end->detail;
            line->span = mono_since(end->stamp.at, send->stamp.at);
        } else {
            line->outcome = end->code == ENDING_LOST ? "lost" : "unsent";
        }
    }
    g_hash_table_remove(journal->ends, &send->id);
}

static void add_record(Journal *journal, const Record *record)
{
    if (record->kind == RECORD_END || record->kind == RECORD_WITHDRAW) {
        Record *end = g_memdup2(record, sizeof *record);

        g_hash_table_replace(journal->ends, &end->id, end);
    } else if (record->kind == RECORD_SEND) {
        add_send(journal, record);
    } else if (record->kind == RECORD_HOLD && record->span.us > 0) {
        add_line(journal, JOURNAL_HOLD, record, hold_cause((HoldKind)record->code))->span =
            record->span;
    } else if (record->kind == RECORD_RELEASE) {
        add_line(journal, JOURNAL_RELEASE, record, "");
    } else if (record->kind == RECORD_DAMAGE) {
        add_line(journal, JOURNAL_DAMAGE, record, "");
    }
}

bool journal_add_older(Journal *journal, GBytes *page)
{
    g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(Record));

    for (PageReader reader = page_open(page); page_next(&reader);) {
        const Record *record = &reader.record;

        if (!journal->gate || !record->host[0] ||
            gate_name_covers(journal->gate, record->host, record->port))
            g_array_append_val(records, *record);
    }
    for (guint i = records->len; i-- > 0 && journal->lines.length < journal->limit;)
        add_record(journal, &g_array_index(records, Record, i));
    return journal->lines.length < journal->limit;
}

GPtrArray *journal_take(Journal *journal)
{
    GPtrArray *lines = g_ptr_array_new_with_free_func(line_free);

    while (journal->lines.head)
        g_ptr_array_add(lines, g_queue_pop_head(&journal->lines));
    return lines;
}
