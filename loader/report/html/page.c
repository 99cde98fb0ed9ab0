#include "loader/report/html/page.h"

#include <string.h>

#include "loader/report/printable.h"

/* In pieces, since C promises no longer string than 4,095 bytes. */
static const char *const style[] = {
    "*{box-sizing:border-box}\n"
    "html{-webkit-text-size-adjust:100%;print-color-adjust:exact;-webkit-print-color-adjust:exact}"
    "\n"
    "body{margin:0;color:#1b2430;background:#fff;font:15px/1.45 system-ui,sans-serif;"
    "overflow-wrap:anywhere}\n"
    "main{max-width:68rem;margin:0 auto;padding:1.25rem 1.25rem 3rem}\n"
    "h1{margin:0 0 .25rem;font-size:1.6rem;line-height:1.2}\n"
    "h2{margin:1.75rem 0 .6rem;padding-bottom:.2rem;border-bottom:1px solid #d5dae1;"
    "font-size:1.15rem}\n"
    "h3{margin:1rem 0 .4rem;font-size:1rem}\n"
    "p,ul{margin:.35rem 0}\n"
    "code{font:.87em ui-monospace,monospace}\n"
    "small,.quiet{color:#566170;font-size:.92em}\n"
    ".plain{--ink:#3d4857;--wash:#f1f3f6}.good{--ink:#14632f;--wash:#e8f5ec}\n"
    ".warning{--ink:#7a4b00;--wash:#fdf3dc}.bad{--ink:#a3171b;--wash:#fcebeb}\n"
    "header,.callout{padding:.9rem 1.1rem;border-left:6px solid "
    "var(--ink);background:var(--wash)}\n"
    "header h1{color:var(--ink)}\n"
    "header ul{padding-left:1.2rem}\n"
    ".callout{margin:.6rem 0;padding:.45rem 1.1rem}\n"
    ".badge{padding:.05rem .4rem;border-radius:3px;color:var(--ink);background:var(--wash);"
    "font-weight:600;white-space:nowrap}\n"
    ".badge.good::before{content:'\\2713\\a0'}.badge.bad::before{content:'\\2717\\a0'}\n"
    ".badge.warning::before{content:'!\\a0'}\n"
    ".tiles{display:grid;grid-template-columns:repeat(auto-fit,minmax(8.5rem,1fr));gap:.6rem;"
    "margin:.9rem 0}\n"
    ".tiles div{padding:.5rem .75rem;border:1px solid #d5dae1;border-radius:4px}\n"
    ".tiles dt{color:#566170;font-size:.87rem}\n"
    ".tiles b{display:block;font-size:1.3rem}\n"
    "dd{margin:0}\n"
    ".facts{display:grid;grid-template-columns:fit-content(40%) 1fr;gap:.2rem 1.25rem;"
    "margin:.4rem 0}\n"
    ".facts dt{color:#566170}\n"
    ".scroll{overflow-x:auto}\n"
    "table{width:100%;border-collapse:collapse;font-size:.93rem}\n"
    "th,td{padding:.25rem .5rem;border-bottom:1px solid #e6e9ee;text-align:left;"
    "vertical-align:top}\n"
    "td{min-width:5.5rem}\n"
    "th{color:#566170;font-weight:600;overflow-wrap:normal}\n"
    ".n{min-width:0;text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    ".mark{min-width:0;width:1%}\n"
    "summary{margin:.5rem 0;color:#1d5a9e;cursor:pointer}\n",

    "figure{margin:.6rem 0}\n"
    "figcaption{color:#566170;font-size:.87rem}\n"
    "svg{display:block;overflow:visible}\n"
    "svg text{fill:#566170;font-size:12px}\n"
    ".plot{padding:14px 36px 26px 68px}\n"
    ".grid{stroke:#e1e5ea}\n"
    ".limit{stroke:#a3171b;stroke-width:1.5;stroke-dasharray:6 4}\n"
    "svg .limit-name{fill:#a3171b}\n"
    ".c0{color:#2a72b8}.c1{color:#e09a1a}.c2{color:#2b9a78}.c3{color:#9467bd}\n"
    ".c4{color:#7fbde6}.c5{color:#8c6246}.c6{color:#8b95a3}.c7{color:#d67fb0}\n"
    ".alarm{color:#b3151a}\n"
    "rect,circle{fill:currentColor}\n"
    "polyline{fill:none;stroke:currentColor;stroke-width:2;stroke-linejoin:round;"
    "vector-effect:non-scaling-stroke}\n"
    ".edged{stroke:#fff;stroke-width:.75}\n"
    ".critical{color:#111;stroke:#111;stroke-width:3}.link{stroke-width:.75}\n"
    ".legend .critical{height:3px;vertical-align:middle}\n"
    ".dashed{stroke-dasharray:5 5}\n"
    ".whisker{stroke:#1b2430;stroke-width:1.5}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:.1rem 1rem;padding:0;list-style:none;"
    "font-size:.87rem}\n"
    ".legend i{display:inline-block;width:.8em;height:.8em;margin-right:.35em;"
    "background:currentColor}\n"
    ".bars{display:grid;grid-template-columns:fit-content(38%) 1fr fit-content(38%);"
    "gap:.25rem .75rem;align-items:center;margin:.3rem 0;font-size:.93rem}\n"
    ".bars .n{white-space:normal}\n"
    "@media (max-width:36rem){body{font-size:14px}main{padding:.6rem}table{font-size:12px}"
    "th,td{padding:.25rem .3rem}td{min-width:6.5rem}"
    "h1{font-size:1.35rem}}\n"
    "@page{margin:14mm}\n"
    "@media print{html{font-size:13px}body{font-size:12px}main{max-width:none;padding:0}"
    ".scroll{overflow:visible}h2,h3,summary{break-after:avoid}"
    "header,figure,tr,.callout,.tiles,.facts{break-inside:avoid}}\n",
};

static const char *const tones[] = {
    [TONE_PLAIN] = "plain",
    [TONE_GOOD] = "good",
    [TONE_WARNING] = "warning",
    [TONE_BAD] = "bad",
};

void page_text(buffer *out, const char *text)
{
    buffer line = {0};

    printable_line(&line, text ? text : "");
    out->broken |= line.broken;
    for (const char *at = buffer_text(&line); *at; at++) {
        if (strchr("&<>\"'", *at))
            buffer_printf(out, "&#%d;", *at);
        else
            buffer_putc(out, *at);
    }
    buffer_free(&line);
}

static void put_ungrouped(buffer *out, double value, int places)
{
    page_figure figure = page_decimal(value, places);

    for (const char *at = figure.text; *at; at++)
        if (*at != ',')
            buffer_putc(out, *at);
}

void page_printf(buffer *out, const char *markup, ...)
{
    va_list args;

    va_start(args, markup);
    for (const char *at = markup; *at; at++) {
        if (*at != '%' || *++at == '%') {
            buffer_putc(out, *at);
        } else if (*at == 's') {
            page_text(out, va_arg(args, const char *));
        } else if (*at == 'd') {
            buffer_printf(out, "%d", va_arg(args, int));
        } else if (strncmp(at, "zu", 2) == 0) {
            buffer_printf(out, "%zu", va_arg(args, size_t));
            at++;
        } else if (*at == '.' && at[1] >= '0' && at[1] <= '6' && at[2] == 'f') {
            put_ungrouped(out, va_arg(args, double), at[1] - '0');
            at += 2;
        } else {
            out->broken = true;
            break;
        }
    }
    va_end(args);
}

/* The policy has the browser refuse scripts and requests, even if something weren't escaped. */
void page_begin(buffer *out, const char *title)
{
    page_printf(out,
                "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                "<meta http-equiv=\"Content-Security-Policy\""
                " content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
                "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                "<title>%s</title>\n<style>\n",
                title);
    for (size_t i = 0; i < sizeof style / sizeof *style; i++)
        buffer_puts(out, style[i]);
    buffer_puts(out, "</style>\n</head>\n<body>\n<main>\n");
}

int page_end(buffer *out, error *err)
{
    buffer_puts(out, "</main>\n</body>\n</html>\n");
    return buffer_check(out, err);
}

void page_verdict_begin(buffer *out, page_tone tone, const char *headline)
{
    page_printf(out, "<header id=\"verdict\" class=\"%s\">\n<h1>%s</h1>\n", tones[tone], headline);
}

void page_verdict_end(buffer *out)
{
    buffer_puts(out, "</header>\n");
}

void page_badge(buffer *out, page_tone tone, const char *text)
{
    page_printf(out, "<span class=\"badge %s\">%s</span>", tones[tone], text);
}

void page_tiles_begin(buffer *out)
{
    buffer_puts(out, "<dl class=\"tiles\">\n");
}

void page_tile(buffer *out, const char *name, const char *value, const char *remark)
{
    page_printf(out, "<div><dt>%s</dt><dd><b>%s</b><small>%s</small></dd></div>\n", name, value,
                remark);
}

void page_tiles_end(buffer *out)
{
    buffer_puts(out, "</dl>\n");
}

void page_section_begin(buffer *out, const char *id, const char *heading)
{
    page_printf(out, "<section id=\"%s\">\n<h2>%s</h2>\n", id, heading);
}

void page_section_end(buffer *out)
{
    buffer_puts(out, "</section>\n");
}

void page_fold_begin(buffer *out, const char *summary)
{
    page_printf(out, "<details><summary>%s</summary>\n", summary);
}

void page_fold_end(buffer *out)
{
    buffer_puts(out, "</details>\n");
}

void page_table_begin(buffer *out, const char *headings)
{
    buffer heading = {0};

    buffer_puts(out, "<div class=\"scroll\"><table>\n<thead><tr>");
    for (const char *at = headings; *at; at += *at == '|') {
        bool is_numeric = *at == '>';
        size_t length = strcspn(at += is_numeric, "|");

        buffer_clear(&heading);
        buffer_append(&heading, at, length);
        buffer_puts(out, is_numeric ? "<th scope=\"col\" class=\"n\">" : "<th scope=\"col\">");
        page_printf(out, "%s</th>", buffer_text(&heading));
        out->broken |= heading.broken;
        at += length;
    }
    buffer_puts(out, "</tr></thead>\n<tbody>\n");
    buffer_free(&heading);
}

void page_row_begin(buffer *out)
{
    buffer_puts(out, "<tr>");
}

void page_cell(buffer *out, const char *text)
{
    page_printf(out, "<td>%s</td>", text);
}

void page_number_cell(buffer *out, const char *text)
{
    page_printf(out, "<td class=\"n\">%s</td>", text);
}

void page_badge_cell(buffer *out, page_tone tone, const char *text)
{
    buffer_puts(out, "<td class=\"mark\">");
    page_badge(out, tone, text);
    buffer_puts(out, "</td>");
}

void page_row_end(buffer *out)
{
    buffer_puts(out, "</tr>\n");
}

void page_table_end(buffer *out)
{
    buffer_puts(out, "</tbody>\n</table></div>\n");
}

void page_facts_begin(buffer *out)
{
    buffer_puts(out, "<dl class=\"facts\">\n");
}

void page_fact(buffer *out, const char *name, const char *value)
{
    if (value)
        page_printf(out, "<dt>%s</dt><dd>%s</dd>\n", name, value);
}

void page_facts_end(buffer *out)
{
    buffer_puts(out, "</dl>\n");
}
