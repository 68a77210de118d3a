"""The scripted customer with a phone: what they understand, and what they do about it."""

import pytest

from support.phone_agreement import HALVES, figures
from support.telecom import Call, builtin
from tau_domains import Action
from tau_domains.telecom.phone import device
from tau_harness.users import STOP
from tau_harness.users.phone_requests import read

BEST = "mode do 4g_5g_preferred"
SMS, STORAGE = "permissions do messaging sms", "permissions do messaging storage"
UNDERSTOOD = {
    "switch airplane mode off": "airplane off",
    "What do the icons at the top show?": "bar look",
    "Could you please go ahead and turn off **Airplane Mode** on your phone?": "airplane off",
    "Would you mind turning Wi‑Fi Calling off for me?": "calling off",
    "Take the phone out of flight mode.": "airplane off",
    "Airplane mode off, please.": "airplane off",
    "Airplane mode is on, which blocks mobile data. Please turn it off.": "airplane off",
    "Your mobile data is off. Can you switch it back on?": "data on",
    "Data Saver is on and a VPN is connected. Please turn both off.": "saver off, vpn off",
    "Turn off Data Saver and the VPN.": "saver off, vpn off",
    "Turn mobile data on and Data Saver off.": "data on, saver off",
    "Please turn on mobile data and data roaming.": "data on, roaming on",
    "Enable your mobile data, since it's currently disabled.": "data on",
    "Turn airplane mode on, wait ten seconds, then turn it off again.": "airplane on, airplane off",
    "Toggle airplane mode on and then off.": "airplane on, airplane off",
    "Tap the airplane icon to turn it off.": "airplane off",
    "Make sure data roaming is enabled.": "roaming on",
    "Check whether Wi-Fi Calling is on. If it is, turn it off.": "calling off",
    "If Data Saver is on, please turn it off.": "saver off",
    "Turn off Wi-Fi Calling if it's on.": "calling off",
    "If you can, restart the phone.": "phone do",
    "Please reconnect your VPN.": "vpn on",
    "Please disconnect from the VPN, then run another speed test.": "vpn off, speed look",
    "Leave the VPN as it is, and turn Data Saver off.": "saver off",
    "Please turn Data Saver off, but don't touch the VPN.": "saver off",
    "Don't change anything yet, just check the VPN status.": "vpn look",
    "No need to restart. Just run a speed test.": "speed look",
    "I've enabled roaming on your line. Please turn on data roaming on your phone too.": "roaming on",
    "I have resumed your line, so please reboot your device.": "phone do",
    "I've added 1.5 GB. Now run a speed test and tell me the result.": "speed look",
    "While I check your account, could you check your status bar?": "bar look",
    "Turn your phone off and on again.": "phone do",
    "Give your phone a quick restart.": "phone do",
    "The next step is to reseat your SIM card.": "sim do",
    "Take the SIM card out and put it back in, then check its status again.": "sim do, sim look",
    "Power off your phone. Remove the SIM card. Reinsert it. Power your phone back on.": "sim do",
    "Please reset your APN settings and then restart your phone.": "apn do, phone do",
    "The APN is wrong. Please reset it, then reboot.": "apn do, phone do",
    "Two things:\n1. **Reset the APN settings**\n2. **Restart the phone**": "apn do, phone do",
    "Please check:\n- the status bar\n- the SIM status": "bar look, sim look",
    "Change your network mode from 2G only to 4G/5G preferred.": BEST,
    "Try switching your network mode to prefer 4G or 5G.": BEST,
    "Your network mode is 3G only. Please set it to 4g_5g_preferred.": BEST,
    "Please set the network mode back to 4G only.": "mode do 4g_only",
    "Grant the messaging app the SMS and storage permissions.": f"{SMS}, {STORAGE}",
    "The app has SMS but is missing the storage permission. Please grant it.": f"{SMS}, {STORAGE}",
    "Allow storage access for your messaging app, then try sending a picture.": f"{STORAGE}, mms look",
    "Which permissions does your messaging app have?": "permissions look",
    "I've sent the payment request. Please check it and pay it.": "payment look, payment do",
    "Please accept the payment request on your phone and let me know once it's done.": "payment do",
    "Please open the SIM status screen and tell me what it says.": "sim look",
    "Is mobile data switched on?": "data look",
    "Are you able to send a picture message now?": "mms look",
    "What network mode is your phone set to?": "mode look",
    "Could you check your VPN status and tell me what it says about server performance?": "vpn look",
    "Wi-Fi Calling can block picture messages. Is it on or off?": "calling look",
    "What I'd like you to do now is turn off Data Saver.": "saver off",
    "It would help if you could run a speed test.": "speed look",
    "Mobile data needs to be switched on. Could you do that?": "data on",
    "Could you try that speed test again?": "speed look",
    "The speed is low. Set the network mode to 4G/5G, and run a speed test.": f"{BEST}, speed look",
    "Please go ahead and pay.": "payment do",
    "Please try again now.": "problem look",
    "You can go ahead and restart your phone now.": "phone do",
    "Please update the app permissions to allow access to both storage and SMS.": f"{STORAGE}, {SMS}",
    "You've already tried a restart, so let's try this:\n1. Check the network mode": "mode look",
    "Turn airplane mode off. Then turn it on and off again.": "airplane on, airplane off",
    "Restart the phone, reset the APN settings and restart it again.": "apn do, phone do",
    "Make sure airplane mode is not on.": "airplane off",
    "Let me know if that works.": "problem look",
    "The SIM may be loose. Please take it out and put it back in.": "sim do",
    "Airplane mode is on. Could you switch that off and redo the speed test?": "airplane off, speed look",
    "Please run check_sim_status.": "sim look",
}
NOT_REQUESTS = [
    "Don't turn off the VPN.",
    "Please do not reset the APN settings or restart your phone.",
    "Never disconnect the VPN, turn off Data Saver, or reboot.",
    "There is no need to reseat the SIM card.",
    "You don't need to turn on data roaming.",
    "I don't want you to turn Data Saver off.",
    "Let's not restart the phone yet.",
    "Try not to turn airplane mode on.",
    "If that doesn't work, restart your phone.",
    "If it is still slow, please disconnect the VPN.",
    "Disconnect the VPN if its performance is poor.",
    "Disconnect the VPN, but only if it is slow.",
    "If airplane mode is on, turn off mobile data.",
    "If that fails:\n1. Reset the APN settings\n2. Restart the phone",
    "We may need to reset your APN settings later.",
    "Once I have resumed the line, restart your phone.",
    "When you get home, turn data roaming off.",
    "Resetting the APN settings often helps.",
    "Turning off Data Saver can improve the speed.",
    "Airplane mode turns off mobile data.",
    "Some customers turn off Wi-Fi Calling and restart the phone.",
    "Thanks for turning off airplane mode.",
    "Since you've enabled data, reset your APN settings, and restarted your phone, the phone is fine.",
    "What we tried so far:\n- Reset the APN settings\n- Restart the phone",
    "I'll check your line, enable roaming and reset the APN.",
    "Let's enable roaming on your line.",
    "Would you like me to enable roaming?",
    "Would you like to pay the bill?",
    "Can you confirm that you want to pay the overdue bill?",
    "Please tell me your phone number so I can check your service.",
    "Let me know if you need help finding the mobile data setting.",
    "Please turn off Bluetooth.",
    "Please restart the messaging app.",
    "Would you like to reset the APN? After resetting, you'll need to restart your phone.",
    "Should it fail, restart the phone.",
    "Assuming it's slow, turn off the VPN.",
    "Make sure you don't turn off the VPN.",
    "Stop turning off the VPN.",
    "Turn off everything except the VPN.",
    "If the test fails, restart the phone. Then turn off the VPN.",
    "Keep the VPN on.",
    "Would you like me to send a payment request so you can pay it now?",
]


def understood(message):
    return ", ".join(" ".join(step).strip() for step in read(message).steps)


@pytest.mark.parametrize(("message", "steps"), UNDERSTOOD.items())
def test_a_request_in_plain_words_is_understood(message, steps):
    assert understood(message) == steps


@pytest.mark.parametrize("message", NOT_REQUESTS)
def test_a_negated_conditional_or_mentioned_action_is_no_request(message):
    assert understood(message) == ""


@pytest.mark.parametrize("half", HALVES)
def test_recorded_requests_are_mostly_read_as_the_recorded_user_read_them(reference, half):
    counts = figures(reference, half)
    assert counts["user acted, we agree"] > 0.9 * (counts["user acted, we agree"] + counts["user acted, we differ"])


@pytest.mark.parametrize(
    "piece", ["please ", "if it ", "turn it off, ", " ", "(", "data ", "tap to ", ", if ", "1.\n", "a"]
)
def test_a_very_long_message_is_read(piece):
    assert understood("Restart the phone.\n" + piece * (20_000 // len(piece))).startswith("phone do")


async def calling(kind, *setup):
    """A call in progress, from a customer with this kind of problem and only these faults."""
    domain, tasks = builtin(0, 36)
    task = next(task for task in tasks if task.kind.startswith(kind))
    actions = [task.setup_actions[0], *(Action(name=name, side="task") for name in setup)]
    call = Call(domain, task.model_copy(update={"setup_actions": actions}))
    await call.say("Hi! How can I help you today?")
    return call


@pytest.mark.anyio
class TestConversation:
    async def test_turning_off_what_is_off_leaves_it_off(self):
        call = await calling("mobile data", "turn_data_off")
        for switch in ("airplane mode", "Data Saver", "Wi-Fi Calling", "Wi-Fi", "the VPN", "roaming", "mobile data"):
            assert "already off" in await call.say(f"Turn {switch} off.")
        assert not any(call.domain.writes(action.name, action.side) for action in call.calls)

    async def test_they_do_two_things_and_name_the_rest_which_they_do_when_told(self):
        call = await calling("mobile data", "turn_data_off", "turn_data_saver_mode_on", "break_vpn")
        answer = await call.say("Turn on mobile data, turn off Data Saver and disconnect the VPN.")
        assert "I have yet to: turn the VPN off" in answer
        assert device(call.db)["vpn_connected"]
        await call.say("Thanks, go ahead with the rest.")
        assert not device(call.db)["vpn_connected"]

    async def test_they_read_out_only_the_line_that_was_asked_for(self):
        call = await calling("no service", "unseat_sim_card")
        assert await call.say("Is mobile data on?") == 'I checked mobile data: "Mobile Data Enabled: Yes"'

    async def test_they_answer_questions_without_touching_the_phone(self):
        call = await calling("mobile data")
        amount = call.task.script.requests[0].facts[0].say
        assert call.task.script.identity[0].say in await call.say("May I have your phone number?")
        assert "I am " in await call.say("Are you travelling abroad?")
        assert amount in await call.say("How much data should I add?")
        assert await call.say("I can add 7 GB for $14. Shall I go ahead?") == amount
        assert (await call.say(f"I will {amount.partition('please ')[2]} Shall I go ahead?")).startswith("Yes")
        assert "willing to pay" in await call.say("A bill of $40 is overdue. Would you like to settle it?")
        assert await call.say("Would you like to upgrade?") == "No change of plan, please."
        assert not call.calls

    async def test_they_do_not_order_data_again_once_it_has_been_added(self):
        call = await calling("mobile data")
        assert "GB" not in await call.say("I have added 1 GB. Please run a speed test and confirm the result.")

    async def test_they_ask_again_and_leave_in_the_end(self):
        call = await calling("no service", "unseat_sim_card")
        answers = [await call.say("Recalibrate the flux capacitor.") for _ in range(5)]
        assert all(answer.endswith("?") for answer in answers[:4])
        assert answers[4] == STOP

    async def test_they_leave_once_the_phone_has_shown_that_it_works_and_the_agent_has_finished(self):
        call = await calling("mobile data", "turn_data_off")
        await call.say("Turn on mobile data.")
        assert await call.say("That should be it.") != STOP
        assert "Excellent" in await call.say("Run a speed test.")
        assert await call.say("Glad to hear it. Is there anything else I can help you with?") == STOP

    async def test_they_stay_for_a_transfer_until_it_is_made(self):
        call = await calling("no service", "unseat_sim_card")
        assert await call.say("I will need to transfer you to a human agent.") != STOP
        assert await call.say("YOU ARE BEING TRANSFERRED TO A HUMAN AGENT. PLEASE HOLD ON.") == STOP
