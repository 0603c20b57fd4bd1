"""Words that say how to read the words around them. All are in lower case."""

import re

from ...support import vocabulary
from ...support.vocabulary import word_set

DATES = word_set("""
    monday tuesday wednesday thursday friday saturday sunday january february march april june july
    august september october november december jan feb apr jun jul aug sep sept oct nov dec
""")

# What follows is the name of a person or of a storm.
BEFORE_ANOTHER_NAME = word_set("""
    mayor gov governor premier president minister secretary chief suspect shooter
    hurricane typhoon cyclone storm
""")

# They say nothing of what happened.
EMPTY = word_set("""
    a an the and or but of for with by as is are was were be been being has have had do does will
    would it its this that these those there they their them he she his her you your who which
    than then so if up after about also just now still all some any more very into over under amp
    s t re due least latest news update updates updated live video photo photos say says said report
    reports reported according per in at on near to from am pm ap via please pls rt breaking urgent
    developing international
    el la los las un una de del y que en por con se al le les des du et est une au dans sur der die
    das und ist im ein eine von il di e che o os um uma da na em ang ng sa mga ve bir di dan yang
""")

# What follows may be a place.
BEFORE_A_PLACE = word_set("""
    in at on near to from into towards toward around across along outside inside between for of
    evacuate
    en cerca à dans près vers im bei nach em perto sa di
""")

# The words beside these say which one is meant: "Mill Lane", "river Alder", "calle Olmo".
WATERS_AND_VALLEYS = word_set("river creek brook canal lake reservoir valley canyon bay")
AFTER_ITS_NAME = WATERS_AND_VALLEYS | word_set("""
    dam levee bridge tunnel road street lane avenue drive boulevard court square park hill beach
    island county district township village town city school hospital church station airport mall
    market tower hotel floor bank mahallesi mah sokak caddesi
""")
BEFORE_ITS_NAME = word_set("""
    river lake mount fort port saint san santa rio río rivière calle avenida barrio rua rue via
    barangay brgy jalan desa
""")
BEFORE_ITS_NUMBER = word_set("""
    highway route interstate exit zone sector ward block floor storey level flat apartment apt unit
    room building house gate terminal platform line pier number
    piso planta étage stock andar piano kat
""")
STRUCTURES = word_set("""
    school hospital church mosque airport station mall market hotel factory prison bridge tunnel dam
""")
OF_SCHOOLS = word_set("high middle elementary primary secondary")
SETTLEMENTS = word_set("village town city")
DISTRICTS = word_set("county co district parish")
ENDS_IN_AN_ARTICLE = re.compile(r"(?i)\b(?:the|l[ae]|el|il|der|die|o) $")  # the Ohio, la Loire
QUARTERS = word_set("downtown uptown")
CODE = re.compile(r"[a-z]{1,2}\d{1,4}")  # of a road or a block, as M25 is
FLOORS = word_set("lobby basement cellar attic penthouse rooftop")
DWELLERS = word_set("residents villagers area neighbourhood neighborhood")
SIDES = word_set("""
    north south east west northeast northwest southeast southwest northbound southbound eastbound
    westbound upper lower downtown uptown upstream downstream
    norte sur este oeste sul nord sud ouest
""")

# Of two posts that differ in one of these, one may take back what the other says.
TURNS = {
    word: turn
    for turn, words in {
        "not": "not no never cannot isnt hasnt wont dont pas nicht kein keine não non değil",
        "over": "lifted lifts reopened reopens reopen restored resumed resumes cancelled canceled "
        "cancels expired expires "
        "rescinded ended ends downgraded contained extinguished receding return returning open",
        "untrue": "false hoax fake rumor rumour rumors rumours untrue denies denied drill",
        "not yet": "voluntary prepare prepared standby",
        "again": "another again aftershock",
    }.items()
    for word in words.split()
}

COMMON_TURNS = word_set("not again")  # many posts have these in passing

# A number near one of these is a running total.
TOTALS = word_set("""
    kill injure miss homes houses structures hectares acres evacuees displaced
""")

MAGNITUDES = word_set("magnitude magnitud earthquake sismo terremoto")

PLEAS = word_set("""
    help sos trapped stuck stranded ayuda auxilio socorro atrapados atrapada atrapado aidez secours
    hilfe aiuto yardım enkaz tolong tulong saklolo
""")

# With one of these, and no word that asks or tells of one household,
# "trapped" or "help" is in a report of many people.
OF_THE_NEWS = word_set("""
    rescuers troops officials authorities toll dozens hundreds thousands commuters passengers
""")
ASKS = re.compile(
    r"(?i)\b(?:please|pls|plz|sos|help us|need\w*|send|come|anyone|someone|urgent"
    r"|family|couple|wom[ae]n|m[ae]n|child|kids|baby|elderly|roof|attic)\b"
)
NOT_A_PRONOUN = re.compile(r"\bI-?\d|(?<=\w )M[Oo][Nn]\b")  # I-25, on Mon

# A story that is the first of its incident to have one of these is news, as with a number.
DANGERS = STRUCTURES | word_set("""
    kill dying body injure miss casualty victim drown buried rescue evacuate mandatory confirm
    fire smoke explode bomb shoot hostage loot gas leak toxic chemical radiation sewage contaminated
    collapse breach burst fail crack landslide flood tsunami tornado earthquake crash
    spread power close roof child children kids baby elderly disabled pregnant patient
    dozens hundreds thousands
""")

# Each is read as the word that its line begins with.
SAME_AS = (
    {
        word: first
        for first, *words in map(
            str.split,
            """
        kill kills killed killing dead death deaths died dies toll fatalities muertos mortos morts
        injure injured injures injuring injury injuries wounded wounds hurt heridos feridos blessés
        miss missing unaccounted desaparecidos disparus
        evacuate evac evacs evacuated evacuates evacuating evacuation evacuations flee fleeing
        fire fires wildfire wildfires bushfire bushfires blaze blazes flames
        earthquake quake temblor
        shoot shot shots shooting shootings gunfire gunned gunshot gunshots
        shooter shooters gunman gunmen
        flood floodwater floodwaters inundated underwater submerged
        landslide landslides mudslide mudslides
        explode explodes exploded explosion explosions blast blasts
        close closed closes closure closures shut
        rise rises rose risen rising climbs climbed reaches reached mounts
        arrest arrested detain detained custody
        power electricity
        highway hwy
        road rd
        street st
        avenue ave
        boulevard blvd
        mount mt
        fort ft
        centre center
        north northern
        south southern
        east eastern
        west western
        """.strip().splitlines(),
        )
        for word in words
    }
    | {
        word: str(number)
        for words in (
            "two three four five six seven eight nine ten eleven twelve",
            "second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth",
        )
        for number, word in enumerate(words.split(), 2)
    }
    | {"one": "1"}
)

# A hashtag with one of these names the whole event, or a channel.
EVENT_TAG = re.compile(
    r"(?i)flood\w*|(?:wild|bush)?fires?|(?:earth)?quake|storm|hurricane|typhoon|cyclone|shooting"
    r"|explosion|news|(?:wx|ph)$"
)

# Those that say something of the words beside them, or of the whole post.
TELLING = SIDES.union(
    TURNS, AFTER_ITS_NAME, BEFORE_ITS_NAME, BEFORE_ITS_NUMBER, STRUCTURES, DWELLERS, FLOORS
)

# Those that are seldom a name.
ORDINARY = vocabulary.ORDINARY.union(DATES, TELLING, SAME_AS.values())
