test:
	pytest --maxfail 3
