import gzip
from base64 import b64encode
from email.message import EmailMessage

import pytest

from utterly_readers.containers.mail.html_text import without_html
from utterly_readers.containers.mail.replies import new_text
from utterly_readers.tickets.columns import Columns
from utterly_readers.tickets.reader import TicketOptions, TicketReader, read_tickets
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.records import Ticket

NEW = "My café order is late."
ON = "On Mon, 4 Mar 2024 at 09:15, Shop <help@example.com>"
HEADERS = "From: Shop\nSent: Monday 4 March\nTo: Dana\nSubject: Order"


@pytest.mark.parametrize(
    "body",
    [
        f"{NEW}\n\n{ON} wrote:\n\n> Old\n>> Older",
        f"{NEW}\n\n{ON}\nwrote:\n> Old",
        f"{NEW}\n\n{ON} wrote:\nOld, with no marks",
        f"{ON} wrote:\n> Old\n{NEW}",
        f"{NEW}\nAm 04.03.2024 um 09:15 schrieb Shop:\n> Alt",
        f"{NEW}\n2024-03-04 9:15 GMT+01:00 Shop <help@example.com>:\n> Old",
        f"{NEW}\n\n----- Original Message -----\nOld",
        f"{NEW}\n{'_' * 32}\n{HEADERS}\n\nOld",
        f"{NEW}\n\n-- \nDana, who has a long signature in which she says a lot",
        f"{NEW}\n\nSent from my iPhone",
        f"{NEW}\n\nKind regards,\nDana Whitlock\nHead of Sales\n+1 202 555 0143\n\n{HEADERS}\nOld",
        f"{NEW}\nFrom: Shop <help@example.com>\nDate: Monday\nTo: Dana\nOld",
        f"{NEW}\nDISCLAIMER:\nDelete it.",
        f"{NEW}\nDisclaimer: what it holds is confidential.\nDelete it.",
        f"{NEW}\nThis e-mail and any files with it are confidential.\nDelete it.",
        f"---------- Forwarded message ---------\n{HEADERS}\n\n{NEW}",
    ],
)
def test_only_the_new_text_is_left(body):
    assert new_text(body) == NEW


@pytest.mark.parametrize(
    "body",
    [
        "Two things:\n- login fails\n- it is slow",
        "Hi\nThanks, but it still fails.\nPlease help",
        "Hi\nThanks!\nIt still does not work for me",
        "Thanks",
        "On 3 March it broke.\nYour agent wrote:\nrestart it",
        "My trip:\nFrom: London\nTo: Paris\nDate: 5 May\nI want a refund",
        "Hi\nDisclaimer: I am no expert.\nIt crashes at the start",
        "It is late.\nSent from my office on Monday, it has not come",
    ],
)
def test_what_only_looks_like_a_quote_or_a_signature_stays(body):
    assert new_text(body) == body


@pytest.mark.parametrize(
    "html",
    [
        "<html><head><title>T</title><style>p {}</style></head>"
        "<p>My caf&eacute;\n <b>or</b>der is&nbsp;late.",
        f'{NEW}<div class="gmail_quote">{ON} wrote:<br>'
        "<blockquote>a<blockquote>b</blockquote>c</blockquote></div>",
        f'<div>{NEW}</div><div class="gmail_signature"><div>Dana</div>and more</div><![if x]><![y[',
        f"{NEW}<hr><b>From:</b> Shop<br><b>Sent:</b> Monday<br><b>To:</b> Dana<br>Old",
    ],
)
def test_html_is_reduced_alike(html):
    assert new_text(without_html(html)) == NEW


@pytest.mark.parametrize("tag", ["<div>", "<font>", "<wbr>"])
def test_tags_that_are_never_closed_cost_no_text(tag):
    assert without_html(f"{tag}a" * 5_000).count("a") == 5_000


def mail(subject="Café", id="<1@example.com>", **content):
    message = EmailMessage()
    message["From"], message["Subject"], message["Message-ID"] = "dana@example.com", subject, id
    body = f"<p>{NEW}</p>" if content.get("subtype") else f"{NEW}\n\n{ON} wrote:\n> Old"
    message.set_content(body, **content)
    message.add_attachment("Not the body", filename="notes.txt")
    return message.as_bytes()


@pytest.mark.parametrize(
    "content",
    [{}, {"cte": "base64"}, {"charset": "iso-8859-1", "cte": "8bit"}, {"subtype": "html"}],
)
def test_an_email_is_its_subject_and_its_new_text(saved, content):
    assert list(read_tickets(saved(mail(**content)))) == [
        Ticket(f"Café\n{NEW}", id="1@example.com")
    ]


@pytest.mark.parametrize("subtype", ["plain", "html"])
def test_the_text_goes_on_after_a_picture(saved, subtype):
    message = EmailMessage()
    message["Subject"] = "Late"
    message.set_content("See this:", subtype=subtype)
    message.add_attachment(b"x", "image", "png", disposition="inline", filename="a.png")
    message.add_attachment(NEW, disposition="inline")
    message.add_attachment("Not the body", disposition="inline", filename="log.txt")
    (ticket,) = read_tickets(saved(message.as_bytes()))
    assert ticket.text == f"Late\nSee this:\n{NEW}"


def test_a_forward_keeps_what_it_passes_on():
    assert new_text(f"See below\n\n{HEADERS}\n\n{NEW}", forwarded=True) == f"See below\n{NEW}"


def test_an_mbox_goes_on_past_a_bad_message(saved):
    separator = b"From dana@example.com Mon Mar  4 09:15:00 2024\n"
    bad = b"Subject: x\nContent-Type: text/plain; charset=none\n\nx\n"
    last = b"Subject: Two\n\n>From here\nFrom there\n"
    path = saved(gzip.compress(b"\n".join(separator + own for own in (bad, mail(), last))))
    error, *found = TicketReader().read([path])
    assert "line 1: the e-mail has a damaged header or an unknown charset" in str(error)
    assert [own.record.text for own in found] == [f"Café\n{NEW}", "Two\nFrom here\nFrom there"]


@pytest.mark.parametrize("separator", ["From - Mon Mar 04 09:15:00 2024\n", "From \r\n"])
def test_an_mbox_is_parted_only_where_a_message_starts(saved, separator):
    body = "Hello\nFrom Monday at 10:00 it fails\nevery time"
    found = read_tickets(saved(f"{separator}Subject: Late\n\n{body}\n\n" * 2))
    assert [ticket.text for ticket in found] == [f"Late\n{body}"] * 2


@pytest.mark.parametrize("start", ["", "\ufeff", "\ufeff\r\n"])
def test_an_mbox_is_recognised_by_its_first_separator(saved, start):
    found = read_tickets(saved(start + "From - Mon Mar 04 09:15:00 2024\nSubject: a\n\nb\n" * 2))
    assert [ticket.text for ticket in found] == ["a\nb"] * 2


def test_a_title_that_reads_like_a_separator_makes_no_mbox(saved):
    found = read_tickets(saved("From Monday 09:00 to Friday 17:00\nid,text\n1,Late\n"))
    assert list(found) == [Ticket("Late", id="1")]


@pytest.mark.parametrize(
    ("charset", "codec", "text"),
    [
        ("windows-874", "cp874", "สวัสดี"),
        ("Windows-31J", "cp932", "こんにちは"),
        ("ISO-8859-8-I", "iso8859_8", "שלום"),
    ],
)
def test_a_charset_may_have_a_mailers_name(saved, charset, codec, text):
    subject = f"=?{charset}?B?{b64encode(text.encode(codec)).decode()}?="
    content = f"Subject: {subject}\nContent-Type: text/plain; charset={charset}\n\n{text}"
    (ticket,) = read_tickets(saved(content.encode(codec)))
    assert ticket.text == f"{text}\n{text}"


def test_mail_takes_its_labels_and_features_from_tables(saved):
    saved(mail(), "inbox/first.eml")
    inbox = saved(mail(id="<2@example.com>"), "inbox/second.eml").parent
    options = TicketOptions(
        columns=Columns(labelled=True),
        features=saved("Message-ID;Spend\n<2@example.com>;1,5\n", "features"),
        labels=saved("file,topic\nfirst.eml,a\nsecond,b\n", "labels"),
    )
    found = [(t.label, t.features) for t in TicketReader(options).records([inbox])]
    assert found == [("a", {}), ("b", {"spend": "1.5"})]


def test_a_table_of_features_has_each_id_once(saved):
    with pytest.raises(InputError, match=r"line 3: .*no other row"):
        TicketReader(TicketOptions(features=saved("id,age\n1,2\n1,3\n")))
