#include "reporter/courier.h"

#include "lib/error.h"
#include "reporter/outbox.h"
#include "reporter/post.h"

#define VISIT_TIME (2 * G_TIME_SPAN_SECOND)
#define FINISH_TIME (600 * G_TIME_SPAN_MILLISECOND)
#define FLUSH_PATIENCE (5 * G_TIME_SPAN_SECOND)

#define LIMIT_WITHOUT_SETTINGS (64 << 20)

/* Early, so that even a short run shows that it has a heartbeat. */
#define FIRST_BEAT G_TIME_SPAN_SECOND

struct Courier {
    Config *config; /* NULL if it could not be read */
    char *outbox;
    GThread *thread;

    GMutex lock;
    GCond changed;
    GQueue queue; /* of Parcel; each stays until it is dealt with */
    const Report *heartbeat;
    gint64 beat_at;
    bool finishing;
    bool visiting;
    Delivery fate;
    char *cause; /* of the last failure to send */
    char *loss;  /* why the outbox did not take a report */
    char *warning;
};

static void replace(char **text, const char *with)
{
    g_free(*text);
    *text = g_strdup(with);
}

/* The lock must be held. */
static void keep(Courier *courier, const Parcel *parcel)
{
    g_autoptr(GError) error = NULL;
    gint64 limit =
        courier->config ? courier->config->reporter.outbox_limit : LIMIT_WITHOUT_SETTINGS;
    if (!outbox_put(courier->outbox, parcel, limit, &error))
        replace(&courier->loss, error->message);
    courier->fate = MAX(courier->fate, error ? DELIVERY_LOST : DELIVERY_KEPT);
}

/* The outbox goes first, to keep the order. */
static bool visit(const Courier *courier, Post *post, Parcel *parcel, GError **error)
{
    size_t sent = 0;
    return post_open(post, error) &&
           (outbox_is_empty(courier->outbox) ||
            outbox_drain(courier->outbox, post_send, post, post->deadline, &sent, error)) &&
           post_send(&parcel, 1, post, error) == 1;
}

/* The lock must be held, and is let go meanwhile. */
static void deliver(Courier *courier, Parcel *parcel)
{
    g_auto(Post) post = {courier->config, g_get_monotonic_time() + VISIT_TIME,
                         .patience = VISIT_TIME};
    g_autoptr(GError) error = NULL;
    courier->visiting = true;
    g_mutex_unlock(&courier->lock);
    bool sent = visit(courier, &post, parcel, &error);
    g_mutex_lock(&courier->lock);
    courier->visiting = false;
    if (post.warning)
        replace(&courier->warning, post.warning);
    if (sent && courier->fate == DELIVERY_KEPT)
        courier->fate = DELIVERY_SENT;
    if (!sent) {
        g_prefix_error(&error, "Redis: ");
        replace(&courier->cause, error->message);
    }
    if (!sent && !parcel->heartbeat && !courier->finishing)
        keep(courier, parcel);
}

static void *run_courier(void *data)
{
    Courier *courier = data;
    g_mutex_lock(&courier->lock);
    while (!courier->finishing) {
        if (courier->queue.length) {
            deliver(courier, g_queue_peek_head(&courier->queue));
            parcel_free(g_queue_pop_head(&courier->queue));
            g_cond_broadcast(&courier->changed);
        } else if (!courier->heartbeat) {
            g_cond_wait(&courier->changed, &courier->lock);
        } else if (g_get_monotonic_time() < courier->beat_at) {
            g_cond_wait_until(&courier->changed, &courier->lock, courier->beat_at);
        } else {
            g_autoptr(Parcel) parcel = parcel_new(courier->heartbeat);
            courier->beat_at = g_get_monotonic_time() + courier->config->reporter.heartbeat;
            deliver(courier, parcel);
        }
    }
    g_mutex_unlock(&courier->lock);
    return NULL;
}

Courier *courier_start(const char *config_path)
{
    Courier *courier = g_new0(Courier, 1);
    g_autoptr(GError) error = NULL;
    config_path = config_find(config_path);
    courier->config = config_load(config_path, PART_REDIS, &error);
    courier->outbox = outbox_path(courier->config, config_path);
    if (courier->config)
        courier->thread = g_thread_try_new("courier", run_courier, courier, &error);
    if (error)
        courier->cause = g_strdup(error->message);
    return courier;
}

void courier_send(Courier *courier, const Report *report)
{
    g_autoptr(Parcel) parcel = parcel_new(report);
    g_mutex_lock(&courier->lock);
    courier->heartbeat = NULL;
    if (courier->thread)
        g_queue_push_tail(&courier->queue, g_steal_pointer(&parcel));
    else
        keep(courier, parcel);
    g_cond_broadcast(&courier->changed);
    g_mutex_unlock(&courier->lock);
}

void courier_beat(Courier *courier, const Report *report)
{
    g_mutex_lock(&courier->lock);
    courier->heartbeat = report;
    courier->beat_at = g_get_monotonic_time() + FIRST_BEAT;
    g_cond_broadcast(&courier->changed);
    g_mutex_unlock(&courier->lock);
}

void courier_wait(Courier *courier, GTimeSpan patience)
{
    gint64 deadline = g_get_monotonic_time() + patience;
    g_mutex_lock(&courier->lock);
    while (courier->queue.length && g_cond_wait_until(&courier->changed, &courier->lock, deadline))
        continue;
    g_mutex_unlock(&courier->lock);
}

static char *describe_trouble(const Courier *courier)
{
    if (courier->fate == DELIVERY_LOST)
        return g_strdup_printf("a report is lost: %s, and %s", courier->cause, courier->loss);
    if (courier->fate == DELIVERY_KEPT)
        return g_strdup_printf("%s; reports wait in %s", courier->cause, courier->outbox);
    return g_strdup(courier->warning);
}

static void courier_free(Courier *courier)
{
    g_clear_pointer(&courier->thread, g_thread_join);
    g_clear_pointer(&courier->config, config_unref);
    g_free(courier->outbox);
    g_free(courier->cause);
    g_free(courier->loss);
    g_free(courier->warning);
    g_free(courier);
}

Delivery courier_finish(Courier *courier, char **trouble)
{
    courier_wait(courier, FINISH_TIME);
    g_mutex_lock(&courier->lock);
    courier->finishing = true;
    if (courier->queue.length)
        replace(&courier->cause, "Redis did not answer in time");
    for (const GList *link = courier->queue.head; link; link = link->next)
        keep(courier, link->data);
    Delivery fate = courier->fate;
    *trouble = describe_trouble(courier);
    /* A thread that hangs in a visit, perhaps in the resolver, ends with the process. */
    bool idle = !courier->visiting && !courier->queue.length;
    g_cond_broadcast(&courier->changed);
    g_mutex_unlock(&courier->lock);
    if (idle)
        courier_free(courier);
    return fate;
}

bool courier_flush(const Config *config, size_t *sent, char **warning, GError **error)
{
    g_autofree char *outbox = outbox_path(config, config->path);
    if (!outbox_check(outbox, error))
        return false;
    if (outbox_is_empty(outbox))
        return true;
    g_auto(Post) post = {config, G_MAXINT64, .patience = FLUSH_PATIENCE};
    bool done = post_open(&post, error) &&
                outbox_drain(outbox, post_send, &post, g_get_monotonic_time() + 4 * FLUSH_PATIENCE,
                             sent, error);
    *warning = g_steal_pointer(&post.warning);
    return done || fail_hint(error, "reports wait in %s", outbox);
}
