import random
from dataclasses import replace

from culture.server.core.events import RoomChanged, RoomEvent
from culture.server.core.rooms import checked, read_settings
from culture.server.store.rooms import StoredRooms
from tests.server.case import ServerCase, commands

CREATE = (
    "ROOMCREATE #py :purpose=Python help;tags=python,review;persistent=true;agent_limit=5;"
    "instructions=last, may hold ; and a=b"
)


def wire(lines):
    return [line.encode().decode() for line in lines]


def meta(client, name="#py"):
    values = {}
    for line in client.ask(f"ROOMMETA {name}")[:-1]:
        values.setdefault(line.params[1], []).append(line.params[2])
    return {key: "\n".join(lines) for key, lines in values.items()}


class RoomCase(ServerCase):
    def setUp(self):
        super().setUp()
        self.ori = self.client("ori", account=True)
        self.bob = self.client("bob", account=True)
        self.created = self.ori.ask(CREATE)

    def agent(self, name):
        self.network.add_account(name, agent=True)
        return self.client(name, account=True)


class RoomTests(RoomCase):
    def test_making_a_room_joins_it_and_keeps_its_settings(self):
        self.assertEqual(commands(self.created), ["JOIN", "353", "366", "ROOMCREATED"])
        self.restart()
        values = meta(self.client("eve"))
        self.assertEqual(
            self.created[-1].params, ("#py", values.pop("room_id"), "Room created: Python help")
        )
        self.assertEqual(
            values,
            {
                "creator": "spark-ori",
                "owner": "spark-ori",
                "purpose": "Python help",
                "tags": "python,review",
                "persistent": "true",
                "agent_limit": "5",
                "instructions": "last, may hold ; and a=b",
                "archived": "false",
            }
            | dict.fromkeys(
                ("purpose_by", "tags_by", "instructions_by"), "spark-ori account=spark-ori"
            ),
        )

    def test_one_setting_is_changed_and_read(self):
        lines = self.ori.ask("ROOMMETA #py purpose :New", "ROOMMETA #PY purpose")
        self.assertEqual(
            [(line.command, *line.params) for line in lines],
            [
                ("ROOMETASET", "#py", "purpose", "New", "Updated"),
                ("ROOMMETA", "#py", "purpose", "New"),
                ("ROOMETAEND", "#py", "End of ROOMMETA"),
            ],
        )

    def test_instructions_grow_by_lines_up_to_a_limit(self):
        self.ori.send("ROOMMETA #py instructions :One.", "ROOMMETA #py instructions+ :  Two.")
        self.assertEqual(meta(self.ori)["instructions"], "One.\n  Two.")
        lines = self.ori.ask(*[f"ROOMMETA #py instructions+ :{'é' * 200}"] * 10)
        self.assertEqual(commands(lines), ["ROOMETASET"] * 9 + ["FAIL"])
        self.assertEqual(meta(self.ori)["instructions"].count("é"), 9 * 200)

    def test_adding_a_line_does_not_make_anothers_instructions_ones_own(self):
        self.bob.send("JOIN #py")
        self.ori.send("MODE #py +o spark-bob")
        self.bob.ask("ROOMMETA #py instructions :Bob's.")
        self.assertAnswer(self.ori, "ROOMMETA #py instructions+ :Ori's.", "FAIL")
        self.bob.ask("ROOMMETA #py instructions :")
        self.assertAnswer(self.ori, "ROOMMETA #py instructions+ :Ori's.", "ROOMETASET")

    def test_a_bad_setting_is_explained_and_makes_nothing(self):
        for settings, why in [
            ("just words", "key=value"),
            ("porpose=x", "purpose"),
            ("owner=spark-ori", "cannot be set"),
            ("persistent=maybe", "true or false"),
            ("agent_limit=-1", "whole number"),
            (f"tags={'t' * 141}", "140 bytes"),
        ]:
            [failure] = self.bob.ask(f"ROOMCREATE #new :{settings}")
            self.assertIn(why, failure.params[-1])
        self.assertEqual(commands(self.bob.ask("ROOMS")), ["ROOMS", "ROOMSEND"])
        self.assertAnswer(self.bob, "ROOMCREATE new", "403")
        self.assertAnswer(self.bob, "ROOMCREATE #PY", "FAIL", "ROOMCREATE", "ROOM_EXISTS")

    def test_only_one_who_runs_a_channel_makes_it_a_room(self):
        self.ori.send("JOIN #c")
        self.bob.send("JOIN #c")
        self.assertAnswer(self.bob, "ROOMCREATE #c", "482")
        self.assertAnswer(self.ori, "ROOMCREATE #c", "ROOMCREATED")
        self.assertAnswer(self.ori, "ROOMCREATE #system", "482")

    def test_the_owner_and_operators_manage_it(self):
        self.bob.send("JOIN #py")
        for line in ("ROOMMETA #py purpose :x", "ROOMKICK #py spark-ori", "ROOMARCHIVE #py"):
            self.assertAnswer(self.bob, line, "482")
        self.ori.send("ROOMMETA #py owner bob")
        self.assertEqual(meta(self.ori)["owner"], "spark-bob")
        self.assertAnswer(self.bob, "ROOMMETA #py purpose :x", "ROOMETASET")
        self.assertAnswer(self.ori, "ROOMMETA #py purpose :y", "ROOMETASET")
        self.assertAnswer(self.ori, "ROOMMETA #py owner nobody", "401")

    def test_an_empty_room_waits_for_its_owner(self):
        self.ori.send("PART #py")
        self.bob.send("JOIN #py")
        self.assertAnswer(self.bob, "ROOMMETA #py owner bob", "482")
        self.assertIn("@spark-ori", self.ori.ask("JOIN #py")[1].params[-1])

    def test_an_agents_room_is_run_by_the_first_person(self):
        agent = self.agent("a")
        agent.send("ROOMCREATE #own")
        self.bob.send("JOIN #own")
        for client in (agent, self.bob):
            self.assertAnswer(client, "ROOMMETA #own purpose :x", "ROOMETASET")

    def test_agents_are_limited_and_people_are_not(self):
        self.ori.send("ROOMMETA #py agent_limit 1")
        self.agent("a").send("JOIN #py")
        self.assertAnswer(self.agent("b"), "JOIN #py", "471")
        self.assertIn("JOIN", commands(self.bob.ask("JOIN #py")))

    def test_a_private_room_is_hidden_until_an_invitation_opens_it(self):
        self.ori.send("MODE #py +i")
        self.assertAnswer(self.bob, "ROOMS", "ROOMSEND")
        self.assertAnswer(self.bob, "ROOMMETA #py", "403")
        self.assertAnswer(self.ori, "ROOMINVITE #py spark-bob", "341")
        self.assertEqual(
            wire(self.bob.take("ROOMINVITE")),
            [
                ":spark-ori!ori@127.0.0.1 ROOMINVITE #py spark-bob :requestor=spark-ori;"
                "purpose=Python help;tags=python,review;instructions=last, may hold ; and a=b"
            ],
        )
        self.bob.send("JOIN #py")
        self.assertEqual(meta(self.bob)["purpose"], "Python help")

    def test_a_private_room_cannot_be_taken_over_or_read_once_archived(self):
        self.ori.send("MODE #py +i", "PART #py")
        self.assertAnswer(self.bob, "JOIN #py", "473")
        self.ori.send("ROOMARCHIVE #py")
        self.assertAnswer(self.bob, "ROOMMETA #py-archived", "403")
        self.assertEqual(meta(self.ori, "#py-archived")["archived"], "true")

    def test_a_kick_is_shown_as_a_part(self):
        self.bob.ask("JOIN #py")
        parted = [":spark-bob!bob@127.0.0.1 PART #py :Kicked by spark-ori"]
        self.assertEqual(wire(self.ori.ask("ROOMKICK #py spark-bob")), parted)
        self.assertEqual(wire(self.bob.take()), parted)
        self.assertAnswer(self.bob, "PRIVMSG #py :hi", "404")

    def test_archiving_puts_everyone_out_and_frees_the_name(self):
        self.bob.send("JOIN #py", "QUIT")
        lines = self.ori.ask("ROOMARCHIVE #py")
        self.assertEqual([line.nick for line in lines], ["spark-bob", "spark-ori", "spark"])
        self.assertEqual(
            wire(lines)[-1], ":spark ROOMARCHIVED #py #py-archived :Room archived as #py-archived"
        )
        self.assertEqual(meta(self.ori, "#py-archived")["purpose"], "Python help")
        self.assertAnswer(self.ori, "ROOMMETA #py-archived purpose :x", "403")
        self.assertAnswer(self.ori, "LIST", "323")
        self.ori.send("ROOMCREATE #py")
        self.assertEqual(meta(self.ori)["purpose"], "")
        self.assertEqual(self.ori.ask("ROOMARCHIVE #py")[-1].params[1], "#py-archived-2")

    def test_a_room_that_is_not_persistent_goes_with_its_last_member(self):
        self.ori.send("ROOMMETA #py persistent False")
        eve = self.client("eve", join="#py")
        self.ori.send("PART #py")
        self.assertEqual(meta(self.ori)["archived"], "false")
        eve.send("QUIT")
        self.assertAnswer(self.ori, "ROOMS", "ROOMSEND")

    def test_a_change_outlasts_the_one_before_even_if_the_clock_went_back(self):
        self.clock.rightNow -= 3600
        self.ori.send("ROOMMETA #py purpose :Later")
        self.assertEqual(meta(self.ori)["purpose"], "Later")

    def test_servers_agree_whatever_order_events_arrive_in(self):
        events = []
        for origin in ("spark", "thor"):
            self.serve()
            self.network.server.log.listen(
                RoomEvent,
                lambda event, origin=origin: events.append(replace(event, origin=origin)),
            )
            self.client("ori").send(
                f"ROOMCREATE #py :purpose={origin}",
                f"ROOMMETA #py tags {origin}",
                "ROOMARCHIVE #py",
                f"ROOMCREATE #py :instructions={origin}",
            )
        last = {"version": 9, "values": {"purpose": "last"}, "previous_tags": ""}
        events.append(RoomChanged("odin-x!x@h", "x", {}, "#PY", **last, origin="odin"))
        database, shuffler, outcomes = self.network.server.database, random.Random(7), []
        for _ in range(30):
            database.write("DELETE FROM rooms", ())
            rooms = StoredRooms(database)
            for event in shuffler.sample(events, len(events)):
                rooms.project(event)
            outcomes.append((rooms.at("#py"), rooms.at("#py-archived")))
        self.assertEqual(outcomes, [outcomes[0]] * 30)
        room, archive = (each.values for each in outcomes[0])
        self.assertEqual(
            (room["purpose"], room["instructions"], archive["tags"]), ("last", "thor", "thor")
        )

    def test_any_settings_are_refused_or_read_back_the_same(self):
        chooser = random.Random(3)
        parts = ["purpose=", "tags=", "instructions=", "Tags =", ";", ";", "=", ",", " ", "é", "a"]
        for _ in range(2000):
            try:
                values = read_settings("".join(chooser.choices(parts, k=chooser.randrange(8))))
            except ValueError:
                continue
            self.assertEqual(read_settings(";".join(map("=".join, values.items()))), values)
            self.assertEqual({key: checked(key, value) for key, value in values.items()}, values)


class TagTests(RoomCase):
    def test_tags_and_icons_are_kept_and_shown(self):
        self.assertEqual(
            wire(self.ori.ask("TAGS spark-ori python,go", "ICON x")),
            [":spark TAGSSET spark-ori python,go :Tags updated", ":spark ICON spark-ori x"],
        )
        self.restart()
        eve = self.client("eve")
        self.assertEqual(
            wire(eve.ask("TAGS spark-ori")),
            [":spark TAGS spark-ori python,go", ":spark TAGSEND spark-ori :End of TAGS"],
        )
        ori = self.client("ori", account=True)
        told = [line.params[-1] for line in eve.ask("WHOIS spark-ori") if line.command == "320"]
        self.assertEqual(told, ["has the icon x", "has the tags python,go"])
        ori.send("TAGS ori :", "ICON :")
        self.assertNotIn("320", commands(eve.ask("WHOIS spark-ori")))

    def test_they_are_ones_own_and_small(self):
        self.assertAnswer(self.bob, "TAGS spark-ori go", "502")
        self.assertAnswer(self.bob, "TAGS nobody", "401")
        for line in (f"TAGS bob {'t' * 141}", f"ICON {'x' * 33}", "ICON :two words"):
            self.assertAnswer(self.bob, line, "FAIL")

    def test_a_tag_newly_shared_invites_and_one_lost_is_noticed(self):
        self.assertEqual(commands(self.bob.ask("TAGS bob Python")), ["ROOMINVITE", "TAGSSET"])
        self.assertAnswer(self.bob, "TAGS bob python,review", "TAGSSET")
        self.bob.ask("JOIN #py")
        self.ori.send("ROOMMETA #py tags go", "ROOMCREATE #two :tags=review")
        self.assertEqual(
            [(line.command, *line.params[:2]) for line in self.bob.take()],
            [("ROOMTAGNOTICE", "#py", "spark-bob"), ("ROOMINVITE", "#two", "spark-bob")],
        )

    def test_a_tag_does_not_reveal_a_private_room(self):
        self.ori.send("MODE #py +s")
        self.assertAnswer(self.bob, "TAGS bob python", "TAGSSET")
