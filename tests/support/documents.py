"""A small domain with documents."""

from tau_domains import Domain, transfer_to_human_agents
from tau_domains.documents.folder import with_documents

CONTENTS = {
    "cards/lost": "Freeze a missing card at once, then order a replacement.\nDelivery takes five days.\nCall us.",
    "fees": "Withdrawing cash abroad costs 3% of the amount.\nThe fee is waived for students.\nCall us.",
    "savings": "The deposit account pays 4.5% interest, compounded daily.\nThere is no fee.\nCall us.",
    "hours": "Branches open at nine and shut at five on weekdays.\nThey stay shut on Sundays.",
    "pets": "Dogs are welcome inside if they are kept on a lead.",
}


def library(retrieval, contents=CONTENTS):
    table = {key: {"title": f"About {key}", "content": content} for key, content in contents.items()}
    return with_documents(Domain(name="library", tools=[transfer_to_human_agents]), table, retrieval)


def ask(domain, name, db=None, **arguments):
    return domain.call(db or domain.open(), name, arguments)
