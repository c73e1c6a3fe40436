;;;; Closures, strings and non-local exits: a backtracking pattern matcher.

(defvar *text*)

(defun matcher (pattern next)
  (etypecase pattern
    (string (lambda (at)
              (and (< at (length *text*))
                   (loop for char across pattern thereis (char= char (char *text* at)))
                   (funcall next (1+ at)))))
    (cons (ecase (first pattern)
            (:sequence (reduce #'matcher (rest pattern) :from-end t :initial-value next))
            (:either (let ((choices (mapcar (lambda (choice) (matcher choice next)) (rest pattern))))
                       (lambda (at) (some (lambda (choice) (funcall choice at)) choices))))
            (:many (let (again)
                     (flet ((many (at) (or (funcall again at) (funcall next at))))
                       (setf again (matcher (second pattern) #'many))
                       #'many)))))))

(defun count-matches (pattern *text*)
  (let ((matcher (matcher pattern (lambda (end) (throw :matched end)))))
    (loop for start below (length *text*) count (catch :matched (funcall matcher start)))))

(let ((text (make-string 20000))
      (state 1))
  (dotimes (index (length text))
    (setf state (mod (* state 48271) 2147483647)
          (char text index) (char "acgt" (mod state 4))))
  (format t "~D~%"
          (loop repeat 150
                sum (count-matches '(:sequence (:many "acg") (:either (:sequence "t" "a") (:sequence "t" "t" "c")))
                                   text))))
