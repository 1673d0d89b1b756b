import pathlib, sys

sys.stdin.read()
pathlib.Path('shop/tax.py').write_text('RATE = 20\n')
