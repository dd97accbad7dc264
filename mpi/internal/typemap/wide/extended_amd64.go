package wide

func addExtended(x, y Extended) (z Extended)

func mulExtended(x, y Extended) (z Extended)
