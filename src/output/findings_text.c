/* The verdict and every other finding, whole, for --details. */
#include "output/text.h"

#include "analyze/findings.h"
#include "analyze/replayed.h"
#include "analyze/summary.h"
#include "analyze/verdict.h"
#include "output/run_words.h"
#include "output/wrap.h"

/* It takes over the text, which may be NULL. */
static void print_apart(FILE *out, char *text)
{
    if (!text)
        return;
    fputc('\n', out);
    print_paragraph(out, text);
    free(text);
}

static void print_verdict(FILE *out, const struct verdict *verdict)
{
    AUTO_FREE char *advice = format("Try: %s", verdict->advice ?: "");
    AUTO_FREE char *section = verdict->section ? describe_section(verdict->section) : COPY_TEXT("");
    print_apart(out, COPY_TEXT(verdict->headline));
    print_indented(out, verdict->evidence);
    if (verdict->advice && verdict->advice[0])
        print_paragraph(out, advice);
    print_paragraph(out, section);
}

static void print_finding(FILE *out, const struct finding *finding)
{
    const char *kind = finding->specificity ? "Also" : finding->warning ? "Warning" : "Note";
    AUTO_FREE char *section = describe_section(finding->id);
    AUTO_FREE char *follows = format("It follows from %s.", finding->explained_by ?: "");
    print_apart(out, format("%s: %s", kind, finding->text));
    print_indented(out, finding->explained_by ? follows : "");
    print_indented(out, finding->advice);
    print_indented(out, section);
}

void print_findings(FILE *out, const struct run *run)
{
    CLEANUP(findings_free) findings list = findings_of(run);
    CLEANUP(verdict_free) struct verdict verdict = verdict_of(run, &list);
    print_apart(out, run->replayed ? summarize_replay(run) : NULL);
    print_verdict(out, &verdict);
    FOR_EACH (finding, list)
        if (finding != verdict.cause)
            print_finding(out, finding);
    print_apart(out, describe_errors(run, false));
    print_apart(out, describe_errors(run, true));
    if (!verdict.cause && !is_plainly_healthy(run))
        print_apart(out, describe_best_change(run));
}
