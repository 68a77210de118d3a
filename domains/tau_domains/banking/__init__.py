"""Sierra's banking domain. The policy is short: the rules, and the names of most tools, are in documents."""

from tau_domains.banking.policy import with_required_documents
from tau_domains.banking.records import UNLOCKED
from tau_domains.banking.tools import customers, discovery, self_service
from tau_domains.banking.verdict import objections
from tau_domains.domain import Domain

domain = Domain(
    name="banking",
    tools=[
        *customers.LISTED,
        discovery.give_discoverable_user_tool,
        discovery.unlock_discoverable_agent_tool,
        discovery.call_discoverable_agent_tool,
        discovery.list_discoverable_agent_tools,
        self_service.apply_for_credit_card,
        self_service.submit_referral,
        discovery.call_discoverable_user_tool,
        discovery.list_discoverable_user_tools,
        customers.request_human_agent_transfer,
        self_service.submit_transaction,
    ],
    unlisted=[discovery.under_own_name(tool) for tool in (discovery.AGENT_TOOLS | discovery.CUSTOMER_TOOLS).values()],
    ungraded=[UNLOCKED],
    fill_policy=with_required_documents,
    objections=objections,
    objections_decide=True,
    unwrap=discovery.unwrap,
    refusal_prefixes=("Error: ", "Failed to "),
    needs_no_consent=[*discovery.PREPARATIONS, customers.log_verification.name],
)
