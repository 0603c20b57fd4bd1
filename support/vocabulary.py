"""Lists of words, for the rules that read a post."""

from pathlib import Path

ORDINARY_WORDS = Path(__file__).with_name("ordinary-words.txt")


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# In lower case: those that are seldom a name. `training/ordinary_words.py` makes the file.
ORDINARY = word_set(ORDINARY_WORDS.read_text("utf-8"))

# Folded, as `terms.fold` does.
RELATIVES = word_set("""
    son sons daughter daughters mom mum mother dad father parents sister brother wife husband aunt
    uncle cousin niece nephew grandma grandpa grandmother grandfather grandparents grandson
    granddaughter baby friend friends neighbor neighbour relatives girlfriend boyfriend
    hijo hija madre padre padres mama papa hermano hermana esposo esposa abuelo abuela abuelos tio
    tia primo prima sobrino sobrina amigo amiga filho filha mae pai irmao irma avo marido
    fils fille mere pere soeur frere ami amie figlio figlia sorella fratello nonna nonno
    sohn tochter mutter vater schwester bruder oglum kizim annem babam kardesim ablam arkadasim
    anak ibu ayah kakak adik nanay tatay kapatid ابني ابنتي بنتي امي ابي اخي اختي زوجي زوجتي صديقي
""")

# What follows is a place, in a post that is folded.
IN_OR_NEAR = word_set("""
    in into near at around across outside inside en em no na a dans im bei di sa nan في
""")
