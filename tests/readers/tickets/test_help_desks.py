import pytest

from utterly_readers.tickets.columns import Columns
from utterly_readers.tickets.reader import read_tickets
from utterly_runtime.tickets.records import Ticket

NEW = "My café order is late."
ZENDESK = {
    "id": 7,
    "subject": "Late",
    "description": f"{NEW}\n\nSent from my iPhone",
    "via": {"channel": "email"},
    "priority": "high",
    "status": "solved",
    "group": {"id": 1, "name": "Delivery"},
    "custom_fields": [{"id": 36, "value": "pro"}],
}
COMMENTS = {"description": None, "comments": [{"html_body": f"<p>{NEW}</p>"}, {"body": "Sorry"}]}


@pytest.mark.parametrize(
    "content",
    [
        ZENDESK,
        [ZENDESK],
        {"tickets": [ZENDESK], "count": 1},
        {"ticket": ZENDESK},
        ZENDESK | COMMENTS,
    ],
)
def test_zendesk_gives_only_what_is_known_on_arrival(saved, content):
    features = {"channel": "email", "priority": "high", "custom_field_36": "pro"}
    found = read_tickets(saved(content), Columns(label="group", labelled=True))
    assert list(found) == [Ticket(f"Late\n{NEW}", features, 7, "Delivery")]


def test_a_help_desks_table_is_reduced_as_mail_is(saved):
    content = f'Subject,TextBody,HtmlBody\nLate,"{NEW}\n> Old",<p>x</p>\nLate,,<p>{NEW}</p>\n'
    assert list(read_tickets(saved(content))) == [Ticket(f"Late\n{NEW}")] * 2


def test_a_body_with_no_tags_loses_its_entities(saved):
    (ticket,) = read_tickets(saved("id,body\n1,It&#39;s late &amp; lost: /a?b&copy=1&nbsp;\n"))
    assert ticket.text == "It's late & lost: /a?b&copy=1"
